import type { HandlerFormat } from '../../model/format';
import { withBatching } from '../../model/handler-model';
import { codePlaceRepairs, versionRepairs } from '../../model/repairs';
import type { TensorflowSettings } from './container';
import { TENSORFLOW_VARIABLES } from './container';
import { findSavedModels, recogniseTensorflowServing, TENSORFLOW_FUNCTIONS } from './layout';
import { inspectSavedModels, savedModelSample } from './signatures';

/** The server and the script share one Python environment, so both list all of its packages. */
const PACKAGES = ['tensorflow', 'requests'];

const common = {
  takes: 'bodies',
  variables: TENSORFLOW_VARIABLES,
  awsContainer: 'tensorflow',
  // A pipeline runs the SavedModel itself, which needs no JSON in between.
  asStep: undefined,
  imageBackend: { name: 'tensorflow', awsRepository: 'tensorflow-inference' },
} as const;

/** The model that holds all of the archive's SavedModels, as one TensorFlow Serving process does. */
const server = {
  ...common,
  backend: 'tensorflow_serving',
  adapter: { runsIn: 'python', module: 'handlers.tfs_server', className: 'TensorflowServer', packages: PACKAGES },
  recognise: recogniseTensorflowServing,
  holdsVersions: (files, folder) => findSavedModels(files, folder).length > 0,
  hooks: undefined,
  misnamedScriptHooks: ['input_handler', 'output_handler'],
  gpu: 'used',
  isEngine: true,
  runsCode: false,
  inspect: inspectSavedModels,
  *repairs(top, model) {
    for (const saved of model.handler?.savedModels ?? []) yield* versionRepairs(saved.name, top, [saved]);
    yield* codePlaceRepairs(top, model);
  },
  tune(model, { tfsBatches, tfsBatchSize, tfsBatchDelayMicroseconds, tfsQueuedBatches = 0, tfsWorkers }) {
    const queueSize = tfsQueuedBatches * tfsBatchSize;
    return {
      model: tfsBatches ? withBatching(model, tfsBatchSize, tfsBatchDelayMicroseconds, queueSize) : model,
      workers: tfsWorkers || undefined,
    };
  },
  sampleRequest: savedModelSample,
} as const satisfies HandlerFormat<TensorflowSettings>;

/** The archive's `inference.py`, which transforms requests and responses and calls the server. */
const script = {
  ...common,
  backend: 'tensorflow_handler',
  adapter: { runsIn: 'python', module: 'handlers.tfs_script', className: 'TensorflowScript', packages: PACKAGES },
  // A script comes only with SavedModels, and the server's format describes the two together.
  recognise: () => undefined,
  hooks: {
    names: TENSORFLOW_FUNCTIONS,
    parameters: {
      input_handler: ['input_data', 'context'],
      output_handler: ['response', 'context'],
      handler: ['input_data', 'context'],
    },
    replacesAll: 'handler',
  },
  gpu: 'never',
  isEngine: false,
  runsCode: true,
  inspect: (_files, model) => model,
  repairs: codePlaceRepairs,
  tune: (model, { tfsHandlerWorkers }) => ({ model, workers: tfsHandlerWorkers || undefined }),
  sampleRequest: () => undefined,
} as const satisfies HandlerFormat<TensorflowSettings>;

/** An archive for AWS's TensorFlow Serving container, which is served as up to two models. */
export const tensorflowServing = [server, script] as const;
