import type { HandlerFormat } from '../../model/format';
import type { PytorchSettings } from './container';
import { PYTORCH_VARIABLES, tuneAsTorchserve } from './container';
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
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'pytorch',
  imageBackend: { name: 'pytorch', extraPackages: ['torch', 'torchvision', 'torchserve', 'pyyaml', 'captum'] },
  // Reading the manifest has already checked each file that it names.
  inspect: (_files, model) => model,
  repairs: () => [],
  tune: tuneAsTorchserve,
  sampleRequest: () => undefined,
} as const satisfies HandlerFormat<PytorchSettings>;
