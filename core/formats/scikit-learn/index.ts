import type { HandlerFormat } from '../../model/format';
import { inspectDefaultFile } from '../model-fn/describe';
import { rowSample, rowStep } from '../model-fn/rows';
import { MODEL_FN_HOOKS } from '../model-fn/script';
import { PYTORCH_VARIABLES, type PytorchSettings, tuneAsTorchserve } from '../torchserve/container';
import { SKLEARN_CONTAINER, USUAL_PACKAGES } from './container';
import { recogniseScikitLearn } from './layout';

/** An archive for AWS's scikit-learn container: a pickled estimator, with or without a script. */
export const scikitLearn = {
  takes: 'bodies',
  backend: 'sklearn',
  adapter: {
    runsIn: 'python',
    module: 'handlers.sklearn_model',
    className: 'SklearnModel',
    packages: [],
    preloads: ['sklearn.compose', 'sklearn.ensemble', 'sklearn.pipeline'],
  },
  recognise: recogniseScikitLearn,
  // This container names its workers, its timeout and its default Accept as the PyTorch one does.
  variables: PYTORCH_VARIABLES,
  hooks: MODEL_FN_HOOKS,
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: undefined,
  imageBackend: {
    name: 'sklearn',
    awsRepository: SKLEARN_CONTAINER.repository,
    extraPackages: ['boto3', ...USUAL_PACKAGES],
  },
  loneFile: 'model.joblib',
  inspect: inspectDefaultFile,
  repairs: () => [],
  tune: tuneAsTorchserve,
  sampleRequest: rowSample,
  asStep: (model) => rowStep(model, 'json'),
} as const satisfies HandlerFormat<PytorchSettings>;
