import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';

/** An NVIDIA DALI pipeline, serialised or as Python source. */
export const dali = {
  takes: 'tensors',
  backend: 'dali',
  adapter: { runsIn: 'python', module: 'engines.dali_pipeline', className: 'DaliModel', packages: ['dali'] },
  platforms: [],
  modelFiles: ['model.dali', 'dali.py'],
  parameters: ['num_threads', 'split_along_outer_axis'],
  optionalFields: [],
  gpu: 'used',
  isEngine: false,
  runsCode: false,
  awsContainer: 'triton',
  imageBackend: { name: 'dali' },
  sampleInput: 'image',
  inspect: inspectVersions,
} as const satisfies TensorFormat;
