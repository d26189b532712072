/** The versions that an environment has unless its requirements or the user say otherwise. */
export const DEFAULT_VERSIONS = {
  // This is the newest Python with wheels of TensorFlow 2.12 to 2.15 and torch 2.0, which older archives pin.
  python: '3.11',
  // ONNX Runtime's provider links CUDA 13, and this is the release that torch pins, so an image stores it once.
  cuda: '13.0.3',
  uv: '0.13.15',
  numpy: '2.4.6',
  tensorflow: '2.22.0',
  // This is not the newest torch, because 2.16 cannot load TorchScript.
  torch: '2.13.0',
  tensorrt: '11.4.0.106',
  dali: '2.4.0',
  // This is the version in AWS's last Hugging Face image before transformers 5, which has dropped several pipelines.
  transformers: '4.51.3',
} as const;

export const FRAMEWORKS = ['tensorflow', 'torch', 'tensorrt', 'dali'] as const;

export type Framework = (typeof FRAMEWORKS)[number];

export type FrameworkVersions = Readonly<Partial<Record<Framework, string>>>;

export function isFramework(name: string): name is Framework {
  return FRAMEWORKS.includes(name as Framework);
}

/** Packages that install the same files under different names, so that an environment can hold only one of each. */
const EQUIVALENT_PACKAGES = [
  /^(tensorflow(-cpu|-gpu|-macos|-cpu-aws)?|tf-nightly(-cpu)?)$/,
  /^tensorrt(-cu\d+)?$/,
  /^nvidia-dali(-nightly|-weekly)?-cuda\d+$/,
  /^opencv(-contrib)?-python(-headless)?$/,
  /^pillow(-simd)?$/,
  /^xgboost(-cpu)?$/,
];

export function areEquivalentPackages(a: string, b: string): boolean {
  return a !== b && EQUIVALENT_PACKAGES.some((family) => family.test(a) && family.test(b));
}

/** The packages of TensorFlow that can use a GPU. */
export const TENSORFLOW_WITH_CUDA = /^tensorflow(-gpu)?$/;
