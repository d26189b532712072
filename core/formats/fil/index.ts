import type { TensorFormat } from '../../model/format';
import { inspectForest, MODEL_TYPES } from './checks';

/** A forest in the layout of Triton's FIL backend. It runs on the CPU, in the library that its `model_type` names. */
export const fil = {
  takes: 'tensors',
  backend: 'fil',
  adapter: { runsIn: 'python', module: 'engines.forest', className: 'ForestModel', packages: [] },
  platforms: [],
  modelFiles: Object.values(MODEL_TYPES).map(({ file }) => file),
  needsConfig: true,
  parameters: ['model_type', 'is_classifier', 'output_class', 'predict_proba', 'threshold'],
  optionalFields: [],
  gpu: 'declined',
  isEngine: true,
  runsCode: false,
  awsContainer: 'triton',
  imageBackend: { name: 'fil', extraPackages: ['lightgbm', 'treelite', 'xgboost'] },
  sampleInput: 'values',
  inspect: inspectForest,
} as const satisfies TensorFormat;
