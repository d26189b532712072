import { join, resolve } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import { isError, throwIfAny } from '../../core/base/findings';
import { plural } from '../../core/base/text';
import { versionFindings } from '../../core/checks/check-archive';
import type { ModelConfig } from '../../core/config/types';
import { validateConfig } from '../../core/config/validate';
import { type BackendName, formatOf, formatSettingsOf, tensorFormatOf } from '../../core/formats/registry';
import type { ModelVersion } from '../../core/model/description';
import type { Tuning } from '../../core/model/format';
import { assertCanRun, type Device, modelAsksForGpu, type Placement, place } from '../../core/serving/placement';
import { SETTINGS } from '../../core/settings/settings';
import { assertDescriptorsFor } from '../base/descriptors';
import type { Logger } from '../base/logger';
import { changeable } from '../dependencies/changeable-environment';
import { openExecutionEnvironment } from '../dependencies/execution-environment';
import { hashFile } from '../dependencies/hash-file';
import { locatePackage } from '../dependencies/node-packages';
import { locatePython } from '../dependencies/python';
import type { Namespace } from '../model/model';
import { servedConfig } from '../model/served-config';
import type { ProcessOptions } from '../workers/launch';
import type { LoadReport } from '../workers/worker';
import { NotRunError } from '../workers/worker-process';
import { withMountedFolder } from './mounted-folder';
import { allowPadding } from './padding-check';
import type { Resources } from './resources';
import { Runner } from './runner';
import { warmUp } from './warm-up';
import { type ScalingLimits, type StartWorker, WorkerPool } from './worker-pool';

const START_ATTEMPTS = 5;

/** A Python worker that takes requests singly has no minimum, because it spends much of its time between batches. */
const MIN_BUSY_SHARE = 0.7;

/** A larger worker is not worth copying, since so much model leaves a front process little to do. */
const MAX_COPIED_BYTES = 2 ** 28;

/** Each front process numbers its workers from a multiple of this, since a model may name its files after its instance. */
const INSTANCES_PER_FRONT = 1_000_000;

export interface PoolOptions extends Tuning {
  /** The folder that the paths in the model's description are relative to. */
  readonly root: string;
  readonly version: ModelVersion;
  /** True if no other model needs workers, so that this one starts all of its own at once and not on demand. */
  readonly isOnlyModel: boolean;
  readonly namespace: Namespace;
  readonly resources: Resources;
  readonly log: Logger;
  /** The archive's name, on a multi-model endpoint. */
  readonly archive?: string;
  /** Aborting this signal cancels the load. */
  readonly signal?: AbortSignal;
}

export interface StartedPool {
  readonly pool: WorkerPool;
  readonly config: ModelConfig;
  readonly limits: ScalingLimits;
  /** True if other processes may start pools of this model too. */
  readonly mayBeCopied: boolean;
}

/** Installs a model's dependencies, chooses its devices, and starts its workers. */
export async function startPool(options: PoolOptions): Promise<StartedPool> {
  const { model, resources, log } = options;
  const { gpu } = formatOf(model);
  assertCanRun({ model, machine: resources.machine });
  // A model file that its framework cannot load is rejected before gigabytes are installed. The check is skipped for an
  // interpreter that the user named, which has its own versions.
  if (!resources.settings.python) throwIfAny(versionFindings(model, resources.settings).filter(isError));
  const starterFor = await prepare(options);
  const { gpuFallback } = resources.settings;
  if (gpuFallback && resources.machine.gpus === 0 && modelAsksForGpu(model)) {
    log.warn('its config asks for a GPU and this machine has none, so it runs on the CPU');
    return startPlaced(options, starterFor, true);
  }
  try {
    return await startPlaced(options, starterFor, false);
  } catch (error) {
    if (!gpuFallback || gpu === 'required' || !/cuda|gpu/i.test(messageOf(error)) || resources.machine.gpus === 0)
      throw error;
    log.warn(`it cannot use this machine's GPU, so it runs on the CPU: ${messageOf(error)}`);
    return startPlaced(options, starterFor, true);
  }
}

type StarterFor = (placement: Placement, devices: readonly Device[]) => StartWorker;

async function prepare(options: PoolOptions): Promise<StarterFor> {
  const { root, model, version, log } = options;
  const interpreter = await pythonFor(options);
  const python = interpreter && withMountedFolder(interpreter, root, options.resources.settings);
  const located = await Promise.all(model.packages.map(async (name) => [name, await locatePackage(name, log)]));
  const common = {
    backend: model.backend as BackendName,
    adapter: formatOf(model).adapter,
    version: version.version,
    modelDirectory: join(root, model.directory),
    versionDirectory: join(root, version.directory),
    file: version.file ? join(root, version.file) : '',
    sizeBytes: version.sizeBytes,
    packages: Object.fromEntries(located),
    handler: model.handler && { ...model.handler, ...formatSettingsOf(model, options.resources.settings), root },
  };
  const { processes, startGate, extraFront } = options.resources;
  const firstInstance = INSTANCES_PER_FRONT * (extraFront?.number ?? 0);
  let isServing = false;
  return ({ threads, sharesProcess }, devices) =>
    async (device, slot, signal) => {
      const config = servedConfig(model, version, devices);
      const instanceName = `${config.instance_group[0]?.name}_${firstInstance + slot}`;
      const spec = { ...common, config, device, threads, instanceName };
      const processOptions = { python, mayShare: sharesProcess };
      const startNow = async () => {
        signal.throwIfAborted();
        if (!isServing && processes.needsNewProcess(spec, processOptions)) assertDescriptorsFor('newModel');
        const prepared = python ? await processes.withFork(spec, processOptions) : processOptions;
        return start(new Runner(spec, prepared, options), options, signal);
      };
      for (let attempt = 1; ; attempt++) {
        try {
          // All new models share one turn, so that a burst of loads does not delay the replacement of a dead worker.
          const runner = await (processes.needsNewProcess(spec, processOptions)
            ? startGate.pass(isServing ? version : 'new models', startNow)
            : startNow());
          isServing = true;
          return runner;
        } catch (error) {
          // NotRunError means that another model crashed the shared process, so the start is retried.
          if (!(error instanceof NotRunError) || attempt === START_ATTEMPTS) throw error;
        }
      }
    };
}

async function start(
  runner: Runner,
  { resources: { settings }, log }: PoolOptions,
  signal: AbortSignal,
): Promise<Runner> {
  const abandon = () => runner.worker.abandon();
  signal.addEventListener('abort', abandon);
  try {
    signal.throwIfAborted();
    await runner.load();
    validateConfig(runner.report.config);
    await warmUp(runner, runner.worker.spec.modelDirectory);
    if (settings.joinRequests) await allowPadding(runner, settings.loadTimeoutSeconds * 1000, log);
    return runner;
  } catch (error) {
    await runner.worker.stop();
    throw error;
  } finally {
    signal.removeEventListener('abort', abandon);
  }
}

async function pythonFor({ root, model, resources, log }: PoolOptions): Promise<ProcessOptions['python']> {
  const { settings, machine } = resources;
  if (model.python) {
    const python = await locatePython(model.python, root, { ...settings, hasGpu: machine.gpus > 0 }, log);
    if (!model.code?.mayRunPip) return python;
    const hashes = await Promise.all(model.code.sources.map(({ file }) => hashFile(resolve(root, file))));
    return changeable(python, hashes, log);
  }
  const environment = tensorFormatOf(model)?.ownEnvironment?.(model.config);
  return environment ? openExecutionEnvironment(environment, join(root, model.directory), log) : undefined;
}

async function startPlaced(options: PoolOptions, starterFor: StarterFor, cpuOnly: boolean): Promise<StartedPool> {
  const { model, version, resources, log } = options;
  const input = {
    ...options,
    sizeBytes: version.sizeBytes,
    machine: resources.machine,
    cpuBudget: resources.cpuBudget,
  };
  const offered = place({ ...input, cpuOnly });
  // Python code that did not ask for a GPU is treated as a CPU model, unless its first worker initialises CUDA.
  const gpuIsOptional =
    formatOf(model).gpu === 'offered' && offered.devices[0].kind === 'GPU' && !modelAsksForGpu(model);
  const conservative = gpuIsOptional ? place({ ...input, cpuOnly: true }) : offered;

  const pool = new WorkerPool(starterFor(conservative, offered.devices), resources, log);
  const abandon = () => pool.abandon();
  options.signal?.throwIfAborted();
  options.signal?.addEventListener('abort', abandon);
  try {
    const first = (await pool.add(offered.devices[0])).report;
    const placement = first.openedGpu ? offered : conservative;
    const others = placement.devices.slice(1).map((device) => (placement === offered ? device : offered.devices[0]));
    // A small engine starts in a moment, and one worker often keeps up with all that the front process can hand it.
    const isOnDemand = resources.settings.workersOnDemand || placement.sharesProcess;
    const startsAll = options.isOnlyModel && (first.config.sequence_batching || !isOnDemand);
    const extras = Array.from({ length: startsAll ? placement.extraWorkers : 0 }, () =>
      pool.addExtra({ mayRetire: false, takesVcpu: true }),
    );
    // Every start must settle before a failure stops the pool, or a late worker would be left behind.
    const outcomes = await Promise.allSettled([...others.map((device) => pool.add(device)), ...extras]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw ServingError.from(outcome.reason);

    // A sequence is tied to its worker, so the pool of a model with sequence batching has a fixed size.
    const maxWorkers = first.config.sequence_batching
      ? pool.slots.length
      : placement.devices.length + placement.extraWorkers;
    const minBusyShare = formatOf(model).adapter.runsIn === 'node' || first.grouping ? MIN_BUSY_SHARE : 0;
    const limits = { maxWorkers, maxBlockedWorkers: placement.maxBlockedWorkers, minBusyShare };
    logLoaded(options, pool, { ...placement, threads: conservative.threads }, maxWorkers);
    return { pool, config: first.config, limits, mayBeCopied: mayBeCopied(options, placement, first) };
  } catch (error) {
    await pool.stop();
    throw error;
  } finally {
    options.signal?.removeEventListener('abort', abandon);
  }
}

/**
 * A model that gets as many workers as its load calls for cannot tell several pools from one. Health checks reach only the
 * first pool, and on a multi-model endpoint the memory is better left to other archives.
 */
function mayBeCopied(
  { archive, maxWorkers, resources }: PoolOptions,
  placement: Placement,
  first: LoadReport,
): boolean {
  const { memoryLimitMb, workerMemoryMb, maxQueueSize, maxQueueMb } = resources.settings;
  const isLimited =
    [archive, maxWorkers, memoryLimitMb, workerMemoryMb].some((each) => each !== undefined) ||
    maxQueueSize < SETTINGS.maxQueueSize.fallback ||
    maxQueueMb < SETTINGS.maxQueueMb.fallback;
  const isCountOpen = placement.maxBlockedWorkers > 0 && !first.config.sequence_batching;
  const takesWholeBudget = isCountOpen && placement.extraWorkers + 1 === resources.cpuBudget;
  return takesWholeBudget && !isLimited && !first.checksReadiness && first.costBytes <= MAX_COPIED_BYTES;
}

function logLoaded(
  { model, log }: PoolOptions,
  pool: WorkerPool,
  { devices, threads }: Placement,
  maxWorkers: number,
): void {
  const nameOf = ({ kind, index }: Device) =>
    ({ CPU: 'cpu', GPU: `gpu:${index}`, MODEL: 'its own choice of device' })[kind];
  const device = [...new Set(devices.map(nameOf))].join(', ');
  const workers = pool.slots.length;
  const upTo = maxWorkers > workers ? ` (up to ${maxWorkers} under load)` : '';
  log.info(
    {
      event: 'loaded',
      backend: model.backend,
      device,
      workers,
      mostWorkers: maxWorkers,
      threads,
      pids: pool.runners.map(({ worker }) => worker.pid),
    },
    `${model.backend} on ${device}, ${plural(workers, 'worker')}${upTo}`,
  );
}
