import { readModelCode } from '../../model/calls';
import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { PYTHON_CALLS } from '../python/calls';

/** A step that the user has written as a Python function `run`, whose parameters are its inputs. */
export const pythonFunction = {
  takes: 'tensors',
  backend: 'smserve_python',
  adapter: { runsIn: 'python', module: 'function_model', className: 'FunctionModel', packages: [], preloads: [] },
  platforms: [],
  modelFiles: ['step.py'],
  needsConfig: true,
  parameters: ['takes_state'],
  optionalFields: [],
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: undefined,
  imageBackend: { name: 'python' },
  sampleInput: 'values',
  entryFunctions: { load: ['version_dir'], run: [] },
  readCode: (files, model, scope) => readModelCode(files, model, scope, PYTHON_CALLS),
  inspect: inspectVersions,
} as const satisfies TensorFormat;
