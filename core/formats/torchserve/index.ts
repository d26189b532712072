import type { HandlerFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { IMAGE_REQUEST } from '../../model/sample-values';
import { rowStep } from '../model-fn/rows';
import { assertTorchscript } from '../torchscript/checks';
import type { PytorchSettings } from './container';
import { PYTORCH_VARIABLES, tuneAsTorchserve, VISION_HANDLERS } from './container';
import { recogniseTorchserve } from './layout';

/** A TorchServe model archive (.mar), whose manifest names a handler. */
export const torchserve = {
  takes: 'bodies',
  backend: 'torchserve',
  adapter: { runsIn: 'python', module: 'handlers.torchserve', className: 'TorchserveModel', packages: [] },
  recognise: recogniseTorchserve,
  hasManifest: true,
  variables: PYTORCH_VARIABLES,
  hooks: undefined,
  entryClass: {
    methods: {
      initialize: ['context'],
      handle: ['requests', 'context'],
      preprocess: ['requests'],
      inference: ['prediction'],
      postprocess: ['prediction'],
    },
    entryMethod: 'handle',
  },
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'pytorch',
  imageBackend: { name: 'pytorch', extraPackages: ['torch', 'torchvision', 'torchserve', 'pyyaml', 'captum'] },
  // A version has a file only where TorchServe's own base class would load that as TorchScript.
  inspect: (files, model) =>
    inspectVersions(files, model, {
      readFacts: (file) => assertTorchscript(files, file, "archive it with its model's class as --model-file"),
    }),
  repairs: () => [],
  tune: tuneAsTorchserve,
  asStep: (model) => rowStep(model, 'json'),
  sampleRequest({ handler, code }) {
    const modules = [handler?.module, ...(code?.imports ?? []).map(({ module }) => module)];
    return VISION_HANDLERS.some((name) => modules.includes(`ts.torch_handler.${name}`)) ? IMAGE_REQUEST : undefined;
  },
} as const satisfies HandlerFormat<PytorchSettings>;
