// Estimates the memory, cores and GPUs that an archive needs, for hosting that gives it less than a whole instance.
// docs/serverless.md compares the estimates with measurements.

import { isEnsemble } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import { packageNameOf } from '../../core/python/requirements';
import type { Placement } from '../../core/serving/placement';
import type { Settings } from '../../core/settings/settings';
import { type Instance, placeOn } from './instance';

/** The front process, with some requests in flight. */
const FRONT_MIB = 192;
/** An interpreter with NumPy, or Node with an engine. */
const WORKER_MIB = 96;
/** What CUDA's context and libraries take of main memory. */
const CUDA_MIB = 1024;

/** What importing a library adds to a worker. Each pattern also matches common packages that depend on the library. */
const LIBRARY_MIB: readonly [packages: RegExp, mib: number][] = [
  [/torch|^(sentence-transformers|timm|ultralytics|diffusers|fastai|lightning|accelerate|openai-whisper|flair)$/, 448],
  [/^(tensorflow|tf-|keras|jax)/, 640],
  [/transformers$|^(diffusers|flair)$/, 128],
  [/^(torchvision|timm|ultralytics|fastai)$/, 128],
  [/^(spacy|librosa)$/, 192],
  [/^(scikit-learn|sentence-transformers|librosa)$/, 96],
  [/^(xgboost|lightgbm|catboost)/, 96],
  [/^(pandas|catboost)$/, 64],
  [/^(opencv-|ultralytics$)/, 64],
];

/** Most loaders hold the file's bytes and the weights that they make of them at the same time. */
const COPIES_WHILE_LOADING = 2;

export interface ResourceNeeds {
  /** The memory of the server with the fewest workers that its models allow. */
  readonly memoryMib: number;
  /** What one more worker could add, or 0 if no model takes more under load. */
  readonly extraWorkerMib: number;
  /** How many of those the settings allow on the instance's vCPUs. */
  readonly extraWorkers: number;
  /** The most workers that any one model always has on the CPU, and at least 1. */
  readonly cpuWorkers: number;
  readonly gpus: number;
}

/** `instance` is the most that the archive could be given, and `extra` is the requirements of the image. */
export function resourceNeedsOf(
  models: readonly ModelDescription[],
  instance: Instance,
  settings: Settings,
  extra: readonly string[],
): ResourceNeeds {
  const served = models.filter((model) => !isEnsemble(model) && !model.problem);
  const listedGpus = served.flatMap(({ config }) => config.instance_group.flatMap(({ gpus }) => gpus));
  // A model that names no GPU would take a worker on each that it is given.
  const gpus = Math.min(Math.max(0, ...listedGpus) + 1, instance.gpus);
  const loads = served.flatMap((model) => {
    const placement = tryToPlace(() => placeOn({ ...instance, gpus }, model, settings, extra));
    if (!placement) return [];
    const isOnGpu = gpus > 0 && placement.devices.some(({ kind }) => kind !== 'CPU');
    return { placement, isOnGpu, workerMib: workerMibOf(model, isOnGpu, extra) };
  });
  const callsCuda = served.some(({ code }) => code?.assumptions?.some(({ needs }) => needs === 'gpu'));
  return {
    memoryMib: Math.ceil(
      loads.reduce((sum, { placement, workerMib }) => sum + placement.devices.length * workerMib, FRONT_MIB),
    ),
    extraWorkerMib: Math.ceil(
      Math.max(0, ...loads.flatMap(({ placement, workerMib }) => (placement.extraWorkers > 0 ? workerMib : []))),
    ),
    extraWorkers: Math.max(0, ...loads.map(({ placement }) => placement.extraWorkers)),
    cpuWorkers: Math.max(1, ...loads.flatMap(({ placement, isOnGpu }) => (isOnGpu ? [] : placement.devices.length))),
    gpus: callsCuda || loads.some(({ isOnGpu }) => isOnGpu) ? gpus : 0,
  };
}

/** A model that cannot be placed is left out, because the checks report it. */
function tryToPlace(work: () => Placement): Placement | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function workerMibOf(model: ModelDescription, isOnGpu: boolean, extra: readonly string[]): number {
  const { python, versions } = model;
  const names = python ? [...python.packages, ...python.requirements.lines, ...extra].map(packageNameOf) : [];
  const libraries = LIBRARY_MIB.reduce(
    (sum, [packages, mib]) => sum + (names.some((name) => packages.test(name ?? '')) ? mib : 0),
    0,
  );
  const weights = versions.reduce((sum, { weightBytes, sizeBytes }) => sum + (weightBytes ?? sizeBytes), 0) / 2 ** 20;
  // Each version that is served has workers of its own.
  const processes = Math.max(versions.length, 1);
  return processes * (WORKER_MIB + libraries) + (isOnGpu ? CUDA_MIB + weights : COPIES_WHILE_LOADING * weights);
}
