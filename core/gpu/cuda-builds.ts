// Which CUDA each package is built for, and which of NVIDIA's wheels it needs beside those that it declares.
import { TENSORFLOW_WITH_CUDA } from '../python/frameworks';
import { isAtLeast, majorOf } from '../python/versions';

/** The CUDA of the provider in ONNX Runtime's wheel, at the version that the runtime pins. */
export const ONNX_PROVIDER_CUDA = 13;

/** This is the cuDNN that the default torch pins, so that an image with both stores it once. */
const ONNX_PROVIDER_CUDNN = 'nvidia-cudnn-cu13==9.20.0.48';

/** The last patch of each release that NVIDIA has published as `cuda-toolkit` wheels. */
const LAST_PATCH: Readonly<Record<string, number>> = {
  '12.0': 1,
  '12.1': 1,
  '12.2': 2,
  '12.3': 2,
  '12.4': 1,
  '12.5': 1,
  '12.6': 3,
  '12.8': 2,
  '12.9': 2,
  '13.0': 3,
  '13.1': 2,
  '13.2': 2,
  '13.3': 1,
  '13.4': 3,
};

/** The releases from this one on may have gained patches since the table was written. */
const FIRST_UNLISTED = '13.5';

/** The CUDA release that PyPI's torch is built for, from each torch version on. */
const PYPI_TORCH: readonly [torch: string, cuda: string][] = [
  ['2.11', '13.0'],
  ['2.8', '12.8'],
  ['2.7', '12.6'],
  ['2.5', '12.4'],
  ['2.1', '12.1'],
  ['1.13', '11.7'],
  ['0', '10.2'],
];

/** Earlier TensorFlow versions need the libraries of CUDA 11.0 or 10, which have no wheels. */
export const FIRST_TENSORFLOW_ON_WHEELS = '2.5';

/** The advice for two packages whose CUDA libraries cannot share an environment. */
export const CUDA_CONFLICT_FIX =
  'give each a model and a requirements.txt of its own, or list tensorflow-cpu, or a +cpu build of torch, for the one that can do without the GPU';

/** The CUDA libraries that a package loads at run time. */
export interface CudaNeeds {
  /** The release of the toolkit, or only its major version where any will do. */
  readonly cuda: string;
  /** The extras of the `cuda-toolkit` package to install. */
  readonly parts: readonly string[];
  /** The versions of cuDNN that it can use, if it uses any. */
  readonly cudnn?: string;
  /** An extra of the package itself that installs all of these libraries. */
  readonly extra?: string;
}

const ONNX_RUNTIME_LIBRARIES = ['cublas', 'cudart', 'cufft', 'curand', 'nvrtc'];
const ARRAY_PACKAGE_LIBRARIES = [...ONNX_RUNTIME_LIBRARIES, 'cusolver', 'cusparse'];
const [CUDNN_8, CUDNN_9] = ['>=8.9,<9', '>=9,<10'];

/** Returns undefined for a package that needs no CUDA library, or that declares its own dependencies, as torch does. */
export function cudaNeedsOf(name: string, version: string): CudaNeeds | undefined {
  if (TENSORFLOW_WITH_CUDA.test(name)) return tensorflowNeeds(version);
  const [, dali, cupy] = /^(?:nvidia-dali-cuda(\d\d)0|cupy-cuda(\d\d)x)$/.exec(name) ?? [];
  if (dali) return { cuda: dali, parts: ['cufft', 'npp'] };
  if (cupy) return { cuda: cupy, parts: ARRAY_PACKAGE_LIBRARIES };
  if (name === 'onnxruntime-gpu') {
    const cuda = isAtLeast(version, '1.27') ? '13' : isAtLeast(version, '1.19') ? '12' : '11';
    return { cuda, parts: ONNX_RUNTIME_LIBRARIES, cudnn: cuda === '11' ? CUDNN_8 : CUDNN_9 };
  }
  if (name === 'ctranslate2' && isAtLeast(version, '4'))
    return { cuda: '12', parts: ['cublas'], cudnn: isAtLeast(version, '4.5') ? CUDNN_9 : CUDNN_8 };
  return undefined;
}

function tensorflowNeeds(version: string): CudaNeeds | undefined {
  if (isAtLeast(version, '2.16')) return { cuda: '12', parts: [], cudnn: CUDNN_9, extra: 'and-cuda' };
  // Earlier versions have no `and-cuda` extra, or one that depends on a TensorRT which cannot be installed.
  const parts = [...ARRAY_PACKAGE_LIBRARIES, 'cupti', 'nvcc'];
  if (isAtLeast(version, '2.15')) return { cuda: '12.2.2', parts, cudnn: CUDNN_8 };
  return isAtLeast(version, FIRST_TENSORFLOW_ON_WHEELS) ? { cuda: '11.8.0', parts, cudnn: CUDNN_8 } : undefined;
}

/** The libraries that ONNX Runtime's provider links or opens. */
export function onnxProviderRequirements(cudaVersion: string): string[] {
  return [`cuda-toolkit[${ONNX_RUNTIME_LIBRARIES}]==${cudaVersion}`, ONNX_PROVIDER_CUDNN];
}

/** Suggests a release in place of a version that NVIDIA has not published. Returns undefined for one that may exist. */
export function nearestCudaRelease(version: string): string | undefined {
  const [major, minor, patch] = version.split('.');
  if (isAtLeast(version, FIRST_UNLISTED) || Number(patch) <= (LAST_PATCH[`${major}.${minor}`] ?? -1)) return undefined;
  const [release, last] = Object.entries(LAST_PATCH).findLast(([each]) => isAtLeast(version, each)) ?? [];
  return `${release}.${last}`;
}

/**
 * Chooses the PyTorch index to install torch from on a GPU. Returns undefined where PyPI's build has the right CUDA.
 */
export function torchIndexFor(torchVersion: string, cudaVersion: string): 'cu126' | 'cu128' | undefined {
  if (majorOf(cudaVersion) > 12) return undefined;
  const isBuiltForBoth = isAtLeast(torchVersion, '2.7') && !isAtLeast(torchVersion, '2.12');
  const onPypi = pypiTorchCuda(torchVersion);
  if (isBuiltForBoth && isAtLeast(cudaVersion, '12.8') && onPypi !== '12.8') return 'cu128';
  return majorOf(onPypi) > 12 ? 'cu126' : undefined;
}

export function pypiTorchCuda(torchVersion: string): string {
  return PYPI_TORCH.find(([first]) => isAtLeast(torchVersion, first))?.[1] ?? '';
}

/** Reads the CUDA release from a PyTorch build tag: a text with `cu118` in it gives 11.8. */
export function cudaOfTag(text: string): string | undefined {
  return /\bcu(\d\d)(\d)\b/.exec(text)?.slice(1).join('.');
}
