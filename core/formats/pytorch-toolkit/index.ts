import type { HandlerFormat } from '../../model/format';
import { codePlaceRepairs } from '../../model/repairs';
import { inspectDefaultFile } from '../model-fn/describe';
import { SCRIPT_HOOKS } from '../model-fn/script';
import type { PytorchSettings } from '../torchserve/container';
import { PYTORCH_VARIABLES, tuneAsTorchserve } from '../torchserve/container';
import { recogniseToolkit } from './layout';

/** An archive for AWS's PyTorch container: weights, and an inference script with hooks such as `model_fn`. */
export const pytorchToolkit = {
  takes: 'bodies',
  backend: 'pytorch_toolkit',
  adapter: { runsIn: 'python', module: 'handlers.toolkit', className: 'ToolkitModel', packages: [] },
  recognise: recogniseToolkit,
  variables: PYTORCH_VARIABLES,
  hooks: { names: SCRIPT_HOOKS, otherNames: ['pre_model_fn', 'model_warmup_fn'] },
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'pytorch',
  imageBackend: {
    name: 'pytorch',
    awsRepository: 'pytorch-inference',
    extraPackages: ['torch', 'torchvision', 'sagemaker-inference'],
  },
  inspect: inspectDefaultFile,
  repairs: codePlaceRepairs,
  tune: tuneAsTorchserve,
  sampleRequest: () => undefined,
} as const satisfies HandlerFormat<PytorchSettings>;
