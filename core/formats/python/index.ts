import { posix } from 'node:path';
import { parametersOf } from '../../config/types';
import { readModelCode } from '../../model/calls';
import type { TensorFormat } from '../../model/format';
import { inspectVersions, withFindings } from '../../model/inspect-versions';
import { definesAny } from '../../python/scan';
import { PYTHON_CALLS } from './calls';
import { MODEL_CLASS, mayCompleteConfig, modelClassFindings } from './model-class';

/** A `model.py` with a `TritonPythonModel` class, as Triton's Python backend serves it. */
export const python = {
  takes: 'tensors',
  backend: 'python',
  adapter: { runsIn: 'python', module: 'triton_model', className: 'TritonModel', packages: [], preloads: [] },
  platforms: [],
  modelFiles: ['model.py'],
  parameters: 'any',
  optionalFields: ['model_transaction_policy.decoupled', 'sequence_batching.iterative_sequence'],
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'triton',
  imageBackend: { name: 'python' },
  sampleInput: 'values',
  entryClass: { name: MODEL_CLASS, methods: { initialize: ['args'], execute: ['requests'] }, entryMethod: 'execute' },
  holdsModel: (files, folder) => definesAny(files, posix.join(folder, 'model.py'), [MODEL_CLASS]),
  ownEnvironment: (config) => parametersOf(config).EXECUTION_ENV_PATH || undefined,
  readCode: (files, model, scope) => readModelCode(files, model, scope, PYTHON_CALLS),
  inspect(files, model) {
    const isOpen = mayCompleteConfig(files, model);
    const inspected = inspectVersions(files, model, { mayCompleteConfig: () => isOpen });
    return withFindings(inspected, modelClassFindings(files, model));
  },
} as const satisfies TensorFormat;
