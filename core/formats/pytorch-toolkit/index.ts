import { contentFindings } from '../../files/content';
import type { HandlerFormat } from '../../model/format';
import { withFindings } from '../../model/inspect-versions';
import { codePlaceRepairs } from '../../model/repairs';
import type { PytorchSettings } from '../torchserve/container';
import { PYTORCH_VARIABLES, tuneAsTorchserve } from '../torchserve/container';
import { recogniseToolkit, TOOLKIT_FUNCTIONS } from './layout';

/** An archive for AWS's PyTorch container: weights, and an inference script with hooks such as `model_fn`. */
export const pytorchToolkit = {
  takes: 'bodies',
  backend: 'pytorch_toolkit',
  adapter: { runsIn: 'python', module: 'handlers.toolkit', className: 'ToolkitModel', packages: [] },
  recognise: recogniseToolkit,
  variables: PYTORCH_VARIABLES,
  hooks: { names: TOOLKIT_FUNCTIONS, otherNames: ['pre_model_fn', 'model_warmup_fn'] },
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: 'pytorch',
  imageBackend: { name: 'pytorch', extraPackages: ['torch', 'torchvision', 'sagemaker-inference'] },
  // A version has a file only where the default `model_fn` loads it.
  inspect: (files, model) =>
    withFindings(
      model,
      model.versions.flatMap(({ file }) => (file ? contentFindings(files, file) : [])),
    ),
  repairs: codePlaceRepairs,
  tune: tuneAsTorchserve,
  sampleRequest: () => undefined,
} as const satisfies HandlerFormat<PytorchSettings>;
