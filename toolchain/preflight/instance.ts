// Checks that the models which load at startup suit the instance type.

import { type Finding, finding, findingsOf } from '../../core/base/findings';
import { gigabytes, plural, quote } from '../../core/base/text';
import { reporterFor } from '../../core/config/source';
import { formatOf, isEnsemble, tensorFormatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import { hasKnownDependencies } from '../../core/python/modules';
import { packageNameOf } from '../../core/python/requirements';
import { modelAsksForGpu, type Placement, place } from '../../core/serving/placement';
import { tune } from '../../core/serving/tuning';
import type { Settings } from '../../core/settings/settings';
import type { InstanceFacts } from './instance-table';

export interface Instance extends InstanceFacts {
  readonly name: string;
  /** How to get more memory, where a larger instance type is not the way. */
  readonly howToGrow?: string;
}

const GPU_PACKAGES = ['tensorflow', 'torch', 'torchvision', 'torchaudio', 'tensorrt', 'dali', 'cuda-bindings'];

/** Predicts where a model would run, without loading it. It throws if the model could not run on the instance. */
export function placeOn(
  instance: Instance,
  model: ModelDescription,
  settings: Settings,
  extra: readonly string[],
): Placement {
  const { vcpus, gpus } = instance;
  return place({
    ...tune(model, settings),
    sizeBytes: model.versions.at(-1)?.sizeBytes ?? 0,
    machine: { name: instance.name, vcpus, gpus },
    cpuBudget: Math.max(1, Math.round(settings.workersPerVcpu * vcpus)),
    cpuOnly: (settings.gpuFallback && gpus === 0) || !mayUseGpu(model, extra),
  });
}

function mayUseGpu(model: ModelDescription, extra: readonly string[]): boolean {
  if (
    formatOf(model).gpu !== 'offered' ||
    modelAsksForGpu(model) ||
    tensorFormatOf(model)?.ownEnvironment?.(model.config)
  )
    return true;
  const lines = [...(model.python?.packages ?? []), ...(model.python?.requirements.lines ?? []), ...extra];
  // Only the user's own code could put an unknown package to work on the GPU.
  const hasCode = model.code?.sources.length !== 0;
  return lines
    .map((line) => packageNameOf(line) ?? '')
    .some((name) => GPU_PACKAGES.includes(name) || (hasCode && !hasKnownDependencies(name)));
}

/** Warns of a GPU that no model would use. `models` covers all of an endpoint's archives, since one user is enough. */
export function gpuFindings(
  instance: Instance,
  models: readonly ModelDescription[],
  settings: Settings,
  extra: readonly string[],
): Finding[] {
  const usesGpu = (model: ModelDescription) => {
    try {
      return (
        model.problem !== undefined ||
        placeOn(instance, model, settings, extra).devices.some(({ kind }) => kind !== 'CPU')
      );
    } catch {
      return true;
    }
  };
  if (instance.gpus === 0 || models.length === 0 || models.some(usesGpu)) return [];
  const cause = `no model would use the ${instance.gpuName} of ${instance.name}`;
  return [finding('GPU_UNUSED', {}, cause, 'choose a CPU type, which costs less, or remove KIND_CPU from a config')];
}

export function* instanceFindings(
  instance: Instance,
  models: readonly ModelDescription[],
  settings: Settings,
  extra: readonly string[],
): Generator<Finding> {
  const loads: Load[] = [];
  for (const model of models.filter((each) => !isEnsemble(each))) {
    try {
      const { devices } = placeOn(instance, model, settings, extra);
      const bytes = model.versions.reduce((sum, version) => sum + (version.weightBytes ?? version.sizeBytes), 0);
      const onGpu = devices.filter(({ kind, index }) => kind === 'GPU' && index === devices[0].index).length;
      loads.push({ model, bytes, workers: onGpu || devices.length, isOnGpu: onGpu > 0 });
    } catch (error) {
      const lead = `model ${quote(model.name)}: `;
      for (const { code, message, fix } of findingsOf(error))
        yield reporterFor({ ...model.source, file: model.source.file ?? model.versions.at(-1)?.file }, lead)(
          code,
          'instance_group',
          message,
          fix,
        );
    }
  }
  yield* memoryFindings(
    loads.filter(({ isOnGpu }) => !isOnGpu),
    instance.memoryGib * 2 ** 30,
    instance.name,
    instance.howToGrow,
  );
  yield* memoryFindings(
    loads.filter(({ isOnGpu }) => isOnGpu),
    (instance.gpuMemoryMib ?? 0) * 2 ** 20,
    `each GPU of ${instance.name}`,
  );
}

interface Load {
  readonly model: ModelDescription;
  readonly bytes: number;
  /** The number of workers that the model always has on one device, however little memory there is. */
  readonly workers: number;
  readonly isOnGpu: boolean;
}

function* memoryFindings(
  loads: readonly Load[],
  available: number,
  holder: string,
  howToGrow = 'choose a larger instance type',
): Generator<Finding> {
  const total = (some: readonly Load[]) => some.reduce((sum, { bytes, workers }) => sum + bytes * workers, 0);
  const [largest] = loads.toSorted((a, b) => total([b]) - total([a]));
  if (!largest || total(loads) <= available) return;
  // Code may leave some of its files unread, or map them so that workers share them.
  const isCertain =
    total(loads.filter(({ model }) => model.versions.every(({ weightBytes }) => weightBytes !== undefined))) >
    available;
  const { model, bytes, workers } = largest;
  const others = loads.length > 1 ? `, and with the other models that is ${gigabytes(total(loads))}` : '';
  yield reporterFor(model.source)(
    'MEMORY_EXCEEDED',
    'instance_group',
    `model ${quote(model.name)} has ${gigabytes(bytes)} of weights in ${workers > 1 ? 'each of ' : ''}${plural(workers, 'worker')}${others}, but ${holder} has ${gigabytes(available)}`,
    `${howToGrow}${workers > 1 ? ', or fewer workers' : ''}`,
    isCertain ? 'error' : 'warning',
  );
}
