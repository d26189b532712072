import type { HandlerFormat } from '../../model/format';
import { rowSample, rowStep } from '../model-fn/rows';
import { MODEL_FN_HOOKS } from '../model-fn/script';
import { USUAL_PACKAGES } from '../scikit-learn/container';
import { tuneAsTorchserve } from '../torchserve/container';
import { XGBOOST_CONTAINER, XGBOOST_VARIABLES, type XgboostSettings } from './container';
import { recogniseXgboost } from './layout';

/** An archive for AWS's XGBoost container: one or more boosters, with or without a script. */
export const xgboost = {
  takes: 'bodies',
  backend: 'xgboost',
  adapter: {
    runsIn: 'python',
    module: 'handlers.xgboost_model',
    className: 'XgboostModel',
    packages: ['xgboost'],
    preloads: [],
  },
  recognise: recogniseXgboost,
  variables: XGBOOST_VARIABLES,
  layoutSettings: ['xgboostEnsemble'],
  hooks: MODEL_FN_HOOKS,
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: undefined,
  imageBackend: {
    name: 'xgboost',
    awsRepository: XGBOOST_CONTAINER.repository,
    extraPackages: ['boto3', ...USUAL_PACKAGES],
  },
  loneFile: 'model.ubj',
  // Finding the boosters has already checked each of them.
  inspect: (_files, model) => model,
  repairs: () => [],
  tune: tuneAsTorchserve,
  sampleRequest: rowSample,
  asStep: (model) => rowStep(model, 'csv'),
} as const satisfies HandlerFormat<XgboostSettings>;
