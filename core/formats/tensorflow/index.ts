import { posix } from 'node:path';
import type { TensorFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { SAVED_MODEL_FILE, signatureFacts } from './checks';

/** A GraphDef, the other kind of file, does not say which of its tensors are inputs and outputs. */
function isSavedModel(file: string): boolean {
  return posix.basename(file) === SAVED_MODEL_FILE;
}

/** A SavedModel or a GraphDef in Triton's layout. */
export const tensorflow = {
  takes: 'tensors',
  backend: 'tensorflow',
  adapter: {
    runsIn: 'python',
    module: 'engines.tensorflow_model',
    className: 'TensorflowModel',
    packages: ['tensorflow'],
  },
  platforms: [{ name: 'tensorflow_graphdef', file: 'model.graphdef' }, { name: 'tensorflow_savedmodel' }],
  modelFiles: ['model.savedmodel', 'model.graphdef', SAVED_MODEL_FILE],
  parameters: ['TF_NUM_INTRA_THREADS', 'TF_NUM_INTER_THREADS', 'TF_GRAPH_TAG', 'TF_SIGNATURE_DEF', 'TF_INIT_OPS_FILE'],
  optionalFields: [],
  gpu: 'used',
  isEngine: true,
  runsCode: false,
  awsContainer: 'triton',
  lastInTriton: { release: '25.02', framework: 'TensorFlow' },
  imageBackend: { name: 'tensorflow' },
  sampleInput: 'values',
  locateFile(files, path) {
    const file = files.isDirectory(path) ? posix.join(path, SAVED_MODEL_FILE) : path;
    return { file, weights: isSavedModel(file) ? [posix.join(file, '../variables')] : [] };
  },
  inspect: (files, model) =>
    inspectVersions(files, model, {
      mayCompleteConfig: isSavedModel,
      readFacts: (file) => (isSavedModel(file) ? signatureFacts(files, model, file) : undefined),
    }),
} as const satisfies TensorFormat;
