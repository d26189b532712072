// Scripts that were written for AWS's containers import what those have installed, and so do not list it.
import type { PythonImport } from './scan';

/** A module, with all below it, and the packages that importing it needs. */
export type Preinstalled = Readonly<Record<string, readonly string[]>>;

const COMMON: Preinstalled = {
  boto3: ['boto3'],
  botocore: ['boto3'],
  dateutil: ['python-dateutil'],
  packaging: ['packaging'],
  pkg_resources: ['setuptools<82'],
  requests: ['requests'],
  setuptools: ['setuptools'],
  six: ['six'],
  urllib3: ['urllib3'],
  yaml: ['pyyaml'],
};

export const IN_TENSORFLOW_CONTAINER: Preinstalled = {
  ...COMMON,
  falcon: ['falcon'],
  gevent: ['gevent'],
  tensorflow_serving: ['tensorflow-serving-api'],
};

const VISION_HANDLERS = ['vision_handler', 'image_classifier', 'image_segmenter', 'object_detector'];

export const IN_PYTORCH_CONTAINER: Preinstalled = {
  ...COMMON,
  captum: ['captum', 'torch'],
  cv2: ['opencv-python-headless'],
  h5py: ['h5py'],
  joblib: ['joblib'],
  matplotlib: ['matplotlib'],
  pandas: ['pandas'],
  PIL: ['pillow'],
  psutil: ['psutil'],
  pytz: ['pytz'],
  sagemaker_inference: ['sagemaker-inference'],
  scipy: ['scipy'],
  sklearn: ['scikit-learn'],
  torch: ['torch'],
  torchaudio: ['torch', 'torchaudio'],
  torchvision: ['torch', 'torchvision'],
  tqdm: ['tqdm'],
  typing_extensions: ['typing-extensions'],
  // TorchServe's package does not declare what its own modules import.
  ts: ['torchserve', 'pyyaml'],
  'ts.torch_handler': ['torch'],
  'ts.handler_utils': ['torch'],
  'ts.torch_handler.text_handler': ['captum'],
  'ts.torch_handler.text_classifier': ['captum'],
  ...Object.fromEntries(VISION_HANDLERS.map((name) => [`ts.torch_handler.${name}`, ['captum', 'torchvision']])),
  // Nor do these two declare that they run on torch.
  diffusers: ['torch'],
  transformers: ['torch'],
};

export function packagesFor(imports: readonly Pick<PythonImport, 'module' | 'names'>[], table: Preinstalled): string[] {
  const modules = imports.flatMap(({ module, names }) => [`${module}.`, ...names.map((name) => `${module}.${name}.`)]);
  return Object.entries(table).flatMap(([known, packages]) =>
    modules.some((module) => module.startsWith(`${known}.`)) ? packages : [],
  );
}
