// Checks that a model's CUDA libraries can run on the instance's GPU and driver, and beside each other.

import { type Finding, finding, type Place, type Severity } from '../../core/base/findings';
import { quote } from '../../core/base/text';
import { formatOf } from '../../core/formats/registry';
import {
  CUDA_CONFLICT_FIX,
  cudaOfTag,
  FIRST_TENSORFLOW_ON_WHEELS,
  ONNX_PROVIDER_CUDA,
  pypiTorchCuda,
  torchIndexFor,
} from '../../core/gpu/cuda-builds';
import { tensorrtPackageName } from '../../core/gpu/tensorrt-releases';
import type { ModelDescription } from '../../core/model/description';
import { type Choices, frameworkVersionIn, lineOf, linesOf } from '../../core/python/framework-version';
import type { Framework } from '../../core/python/frameworks';
import type { PythonNeeds } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { isAtLeast, majorOf } from '../../core/python/versions';
import { isKeptOnCpu, modelAsksForGpu } from '../../core/serving/placement';
import type { InstanceFacts } from './instance-table';

/** The CUDA image, and where it is to run. It is plain data. */
export interface GpuTarget extends Choices {
  readonly cudaVersion: string;
  readonly pythonVersion?: string;
  readonly instance?: Pick<InstanceFacts, 'gpuName' | 'computeCapability'> & { readonly name: string };
  /** Set where the user has chosen the inference AMI, with the major version of CUDA that its driver supports. */
  readonly host?: { readonly name: string; readonly cuda: number };
}

/** Something that uses CUDA libraries: a model, or a backend that is declared for archives which cannot be read. */
export interface GpuUser {
  readonly subject: string;
  readonly place: Place;
  readonly isOnnx: boolean;
  readonly python?: PythonNeeds;
  /**
   * The severity to report if its libraries cannot use the GPU. It is undefined for a model that is kept on the CPU.
   */
  readonly severity?: Severity;
}

interface Library {
  readonly name: string;
  /** The CUDA release that the library is built with. */
  readonly cuda: string;
  /** The advice on how to get a build that supports a newer GPU. */
  readonly upgrade: string;
  /** Set where the driver must compile its PTX for any later generation of GPUs. */
  readonly lastGeneration?: number;
}

/** The first CUDA release that can compile for each GPU generation, by the major number of its compute capability. */
const FIRST_CUDA: Readonly<Record<number, string>> = { 7: '10.0', 8: '11.0', 9: '11.8', 10: '12.8', 12: '12.8' };

/**
 * The GPU generations that ONNX Runtime's CUDA provider has code for. It has no PTX for the driver to compile for
 * others.
 */
const ONNX_PROVIDER_GENERATIONS = [7, 8, 9, 12];

export function gpuUserOf(model: ModelDescription): GpuUser {
  const { gpu, takes, adapter } = formatOf(model);
  // A model.py is only told of the GPU, and may never touch it.
  const isCertain = gpu !== 'offered' || takes === 'bodies' || modelAsksForGpu(model);
  return {
    subject: `model ${quote(model.name)}`,
    place: { file: model.python?.requirements.files[0] ?? model.source.file ?? model.versions.at(-1)?.file },
    isOnnx: adapter.runsIn === 'node' && adapter.packages.includes('onnxruntime-node'),
    python: model.python,
    severity: gpu === 'never' || isKeptOnCpu(model) ? undefined : isCertain ? 'error' : 'warning',
  };
}

/** Reports what would keep a model's libraries from using the GPU. */
export function* gpuSupportFindings(user: GpuUser, target: GpuTarget): Generator<Finding> {
  const { subject, place, severity } = user;
  if (!severity) return;
  const { cudaVersion, instance, host } = target;
  const report = (cause: string, fix: string, level = severity) =>
    finding('GPU_UNSUPPORTED', place, `${subject} ${cause}`, fix, level);
  const generation = Math.floor(instance?.computeCapability ?? 0);
  const gpu = `the ${instance?.gpuName} of ${instance?.name}`;

  if (user.isOnnx && majorOf(cudaVersion) !== ONNX_PROVIDER_CUDA)
    yield report(
      `needs CUDA ${ONNX_PROVIDER_CUDA} for ONNX Runtime, and cudaVersion is ${cudaVersion}`,
      'leave cudaVersion out, or keep the model on the CPU with KIND_CPU',
    );
  else if (user.isOnnx && generation && !ONNX_PROVIDER_GENERATIONS.includes(generation))
    yield report(
      `runs on ONNX Runtime, which has no code for ${gpu}`,
      'choose a type such as ml.p5.4xlarge or ml.g7e.2xlarge, or serve it as a TensorRT plan',
    );

  const tensorflow = user.python && tensorflowIn(user.python, target);
  if (tensorflow && !isAtLeast(tensorflow, FIRST_TENSORFLOW_ON_WHEELS))
    yield report(
      `gets TensorFlow ${tensorflow}, whose CUDA libraries cannot be installed`,
      `use ${FIRST_TENSORFLOW_ON_WHEELS} or later, or a CPU type`,
    );
  for (const { name, cuda, upgrade, lastGeneration } of librariesOf(user, target)) {
    if (host && majorOf(cuda) > host.cuda)
      yield report(
        `gets ${name}, which is built for CUDA ${majorOf(cuda)}, and the driver of ${host.name} runs only ${host.cuda}`,
        'leave inferenceAmiVersion out',
      );
    if (!isAtLeast(cuda, FIRST_CUDA[generation] ?? '0'))
      yield report(
        `gets ${name}, which is built for CUDA ${cuda} and has no code for ${gpu}`,
        `${upgrade}, or choose an earlier GPU`,
      );
    else if (lastGeneration && generation > lastGeneration)
      yield report(
        `gets ${name}, which has no code for ${gpu}, so the driver compiles it as the model first runs, and that can take many minutes`,
        'choose a type such as ml.g6e.xlarge, or add a model_warmup and raise startupTimeout',
        'warning',
      );
  }
}

/** Reports the CUDA libraries that cannot be installed into a model's environment, or not beside each other. */
export function* cudaConflictFindings(user: GpuUser, target: GpuTarget): Generator<Finding> {
  const { subject, place, python, severity } = user;
  const tensorflow = python && tensorflowIn(python, target);
  if (!tensorflow) return;
  const hasExtra = /and[-_]cuda/.test(lineOf('tensorflow', linesOf(python, target)) ?? '');
  if (hasExtra && /^2\.(14\b|15\.0$)/.test(tensorflow))
    yield finding(
      'CUDA_CONFLICT',
      place,
      `${subject} asks for TensorFlow ${tensorflow} with [and-cuda], which needs a TensorRT that has no wheel for Python 3.11`,
      'remove [and-cuda]: the image adds the CUDA libraries',
      target.pythonVersion ? 'warning' : 'error',
    );

  // On a conflict, a TensorFlow that comes only from the requirements gets no CUDA libraries, and the build continues.
  const failsBuild = hasExtra || python.packages.includes('tensorflow');
  if (!failsBuild && !severity) return;
  const torch = torchIn(python, target);
  if (torch && majorOf(torch.cuda) !== majorOf(tensorflowCuda(tensorflow)))
    yield finding(
      'CUDA_CONFLICT',
      place,
      `${subject} has TensorFlow ${tensorflow} and ${torch.name} in one environment, and their two cuDNNs would overwrite each other${failsBuild ? '' : ', so TensorFlow will run on the CPU'}`,
      CUDA_CONFLICT_FIX,
      failsBuild ? 'error' : 'warning',
    );
}

function tensorflowIn(needs: PythonNeeds, target: GpuTarget): string | undefined {
  const isForCpu = linesOf(needs, target).some((line) => packageNameOf(line) === 'tensorflow-cpu');
  return isForCpu ? undefined : frameworkVersionIn('tensorflow', needs, target);
}

/** Up to 2.19, TensorFlow pins libraries that are older than CUDA 12.8. */
function tensorflowCuda(version: string): string {
  return isAtLeast(version, '2.20') ? '12.9' : isAtLeast(version, '2.15') ? '12.5' : '11.8';
}

function torchIn(needs: PythonNeeds, target: GpuTarget): Library | undefined {
  const version = frameworkVersionIn('torch', needs, target);
  const indexes = linesOf(needs, target).filter((line) => line.startsWith('-'));
  const chosen = [version, ...indexes].join(' ');
  if (!version || /[+/]cpu\b/.test(chosen)) return undefined;
  const index = torchIndexFor(version, target.cudaVersion);
  const cuda = cudaOfTag(chosen) ?? cudaOfTag(index ?? '') ?? pypiTorchCuda(version);
  return { name: `torch ${version}`, cuda, upgrade: index ? 'leave cudaVersion out' : 'use torch 2.8 or later' };
}

function librariesOf({ isOnnx, python }: GpuUser, target: GpuTarget): Library[] {
  const { cudaVersion } = target;
  if (!python) return isOnnx ? [{ name: 'ONNX Runtime', cuda: `${ONNX_PROVIDER_CUDA}.0`, upgrade: '' }] : [];
  const versionOf = (framework: Framework) => frameworkVersionIn(framework, python, target);
  const [tensorflow, tensorrt, dali] = [tensorflowIn(python, target), versionOf('tensorrt'), versionOf('dali')];
  const tensorrtCuda = (version: string) =>
    isAtLeast(version, '10.8') ? `${tensorrtPackageName(version, cudaVersion).slice(-2)}.9` : '12.6';
  const libraries = [
    torchIn(python, target),
    tensorflow && {
      name: `TensorFlow ${tensorflow}`,
      cuda: tensorflowCuda(tensorflow),
      upgrade: 'use 2.20 or later',
      lastGeneration: isAtLeast(tensorflow, '2.16') ? 9 : 8,
    },
    tensorrt && { name: `TensorRT ${tensorrt}`, cuda: tensorrtCuda(tensorrt), upgrade: 'build it with 10.8 or later' },
    dali && { name: `DALI ${dali}`, cuda: `${majorOf(cudaVersion)}.9`, upgrade: '' },
  ];
  return libraries.filter((library) => typeof library === 'object');
}
