import type { HandlerFormat } from '../../model/format';
import { inspectVersions } from '../../model/inspect-versions';
import { codePlaceRepairs } from '../../model/repairs';
import { rowStep } from '../model-fn/rows';
import { MODEL_FN_HOOKS } from '../model-fn/script';
import { assertTorchscript } from '../torchscript/checks';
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
  hooks: MODEL_FN_HOOKS,
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'pytorch',
  imageBackend: {
    name: 'pytorch',
    awsRepository: 'pytorch-inference',
    extraPackages: ['torch', 'torchvision', 'sagemaker-inference'],
  },
  inspect: (files, model) =>
    inspectVersions(files, model, { readFacts: (file) => assertTorchscript(files, file, 'load it in a model_fn') }),
  repairs: codePlaceRepairs,
  tune: tuneAsTorchserve,
  asStep: (model) => rowStep(model, 'json'),
  sampleRequest: () => undefined,
} as const satisfies HandlerFormat<PytorchSettings>;
