// What AWS's XGBoost container gives a model.

import { anyText, trueOrFalse, type ValuesOf, type ValueType } from '../../base/setting';
import type { ContainerVariables } from '../../model/format';
import type { Container } from '../model-fn/describe';
import { IN_SKLEARN_CONTAINER } from '../scikit-learn/container';
import { PYTORCH_VARIABLES } from '../torchserve/container';

/** AWS's container answers NaN for any other key, so one is passed on and not refused. */
const outputKeys: ValueType<string[]> = {
  expected: 'keys such as predicted_label, separated by commas',
  parse: (value) => value.toLowerCase().replace(/\s/g, '').split(',').filter(Boolean),
};

export const XGBOOST_VARIABLES = {
  settings: {
    ...PYTORCH_VARIABLES.settings,
    // With no script the fallback is CSV on one kind of endpoint and JSON on the other, so the adapter chooses it.
    givenAccept: { variables: ['SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT'], type: anyText },
    xgboostOutputs: { variables: ['SAGEMAKER_INFERENCE_OUTPUT'], type: outputKeys },
    xgboostEnsemble: { variables: ['SAGEMAKER_INFERENCE_ENSEMBLE'], type: trueOrFalse, fallback: true },
    xgboostLinePerRow: { variables: ['SAGEMAKER_BATCH'], type: anyText },
  },
  timeouts: [],
  pattern: /^SAGEMAKER_(NUM_MODEL_WORKERS|MODEL_JOB_QUEUE_SIZE)$/,
} as const satisfies ContainerVariables;

export type XgboostSettings = ValuesOf<typeof XGBOOST_VARIABLES.settings>;

export const XGBOOST_CONTAINER: Container = {
  backend: 'xgboost',
  title: 'XGBoost',
  repository: 'sagemaker-xgboost',
  preinstalled: IN_SKLEARN_CONTAINER,
};
