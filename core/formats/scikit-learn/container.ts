// What AWS's scikit-learn container gives a model.

import type { Preinstalled } from '../../python/preinstalled';
import type { Container } from '../model-fn/describe';
import { IN_PYTORCH_CONTAINER } from '../torchserve/container';

/** A script of this kind may just as well have been written for the PyTorch container, so it gets those packages too. */
export const IN_SKLEARN_CONTAINER: Preinstalled = {
  ...IN_PYTORCH_CONTAINER,
  flask: ['flask'],
  pyarrow: ['pyarrow'],
  werkzeug: ['flask'],
  // The XGBoost container has this, and a script for it is served here if it works on arrays.
  xgboost: ['scikit-learn', 'xgboost'],
};

/** What a pickle may need when it cannot be seen. */
export const USUAL_PACKAGES = ['joblib', 'pandas', 'scikit-learn', 'scipy'];

export const SKLEARN_CONTAINER: Container = {
  backend: 'sklearn',
  title: 'scikit-learn',
  repository: 'sagemaker-scikit-learn',
  preinstalled: IN_SKLEARN_CONTAINER,
};
