import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelVersion } from '../../core/archive/description';
import { type BackendName, traitsOf } from '../../core/backends';
import { planFindings } from '../../core/checks/tensorrt';
import { type ModelConfig, parametersOf } from '../../core/config/types';
import { validateConfig } from '../../core/config/validate';
import type { Tuning } from '../../core/container-tuning';
import { messageOf, ServingError } from '../../core/errors';
import { isError, throwIfAny } from '../../core/findings';
import { assertCanRun, type Device, modelAsksForGpu, type Placement, place } from '../../core/placement';
import { plural } from '../../core/text';
import { HANDLER_SETTINGS } from '../backends/backend';
import type { Logger } from '../base/logger';
import { openExecutionEnvironment } from '../dependencies/execution-environment';
import { locatePackage } from '../dependencies/node-packages';
import { locatePython } from '../dependencies/python';
import type { Namespace } from '../model/model';
import { servedConfig } from '../model/served-config';
import type { ProcessOptions } from '../workers/launch';
import { NotRun } from '../workers/worker-process';
import type { Resources } from './resources';
import { Runner } from './runner';
import { warmUp } from './warm-up';
import { type Growth, type StartWorker, WorkerPool } from './worker-pool';

const START_ATTEMPTS = 5;

/** Starting a process holds up the front, which must go on answering and watching memory. */
const BETWEEN_STARTS_MS = 25;

export interface PoolRequest extends Tuning {
  /** The folder that the description's paths start from. */
  readonly root: string;
  readonly version: ModelVersion;
  /** It is the only model that runs anything, so it takes all its workers at once. */
  readonly isAlone: boolean;
  readonly namespace: Namespace;
  readonly resources: Resources;
  readonly log: Logger;
  /** Its name on a multi-model endpoint. */
  readonly archive?: string;
  /** Aborts if the load must be given up. */
  readonly signal?: AbortSignal;
}

export interface StartedPool {
  readonly pool: WorkerPool;
  readonly config: ModelConfig;
  readonly growth: Growth;
}

/** Gets what a model needs, decides where it runs, and starts its workers. */
export async function startPool(request: PoolRequest): Promise<StartedPool> {
  const { model, resources, log } = request;
  const { gpu } = traitsOf(model.backend);
  assertCanRun({ model, machine: resources.machine });
  // Before gigabytes are installed. An interpreter that the user named has a TensorRT of its own.
  if (!resources.settings.python) throwIfAny([...planFindings(model, resources.settings)].filter(isError));
  const starterFor = await prepare(request);
  const { gpuFallback } = resources.settings;
  if (gpuFallback && resources.machine.gpus === 0 && modelAsksForGpu(model)) {
    log.warn('its config asks for a GPU and this machine has none, so it runs on the CPU');
    return startPlaced(request, starterFor, true);
  }
  try {
    return await startPlaced(request, starterFor, false);
  } catch (error) {
    if (!gpuFallback || gpu === 'only' || !/cuda|gpu/i.test(messageOf(error)) || resources.machine.gpus === 0)
      throw error;
    log.warn(`it cannot use this machine's GPU, so it runs on the CPU: ${messageOf(error)}`);
    return startPlaced(request, starterFor, true);
  }
}

type StarterFor = (placement: Placement, devices: readonly Device[]) => StartWorker;

async function prepare(request: PoolRequest): Promise<StarterFor> {
  const { root, model, version, log } = request;
  const python = await pythonFor(request);
  const handlerSettings = Object.fromEntries(HANDLER_SETTINGS.map((name) => [name, request.resources.settings[name]]));
  const located = await Promise.all(model.packages.map(async (name) => [name, await locatePackage(name, log)]));
  const common = {
    backend: model.backend as BackendName,
    version: version.version,
    modelDirectory: join(root, model.directory),
    versionDirectory: join(root, version.directory),
    file: version.file ? join(root, version.file) : '',
    sizeBytes: version.sizeBytes,
    packages: Object.fromEntries(located),
    handler: model.handler && { ...model.handler, ...handlerSettings, root },
  };
  return ({ threads, sharesProcess }, devices) =>
    async (device, slot, signal) => {
      const config = servedConfig(model, version, devices);
      const spec = { ...common, config, device, threads, instanceName: `${config.instance_group[0]?.name}_${slot}` };
      for (let attempt = 1; ; attempt++) {
        signal.throwIfAborted();
        try {
          return await start(
            new Runner(spec, { python, mayShare: sharesProcess }, request),
            spec.modelDirectory,
            signal,
          );
        } catch (error) {
          // The process died of another model's fault.
          if (!(error instanceof NotRun) || attempt === START_ATTEMPTS) throw error;
        }
      }
    };
}

async function start(runner: Runner, modelDirectory: string, signal: AbortSignal): Promise<Runner> {
  const abandon = () => runner.worker.abandon();
  signal.addEventListener('abort', abandon);
  try {
    await runner.load();
    validateConfig(runner.report.config);
    await warmUp(runner, modelDirectory);
    return runner;
  } catch (error) {
    await runner.worker.stop();
    throw error;
  } finally {
    signal.removeEventListener('abort', abandon);
  }
}

async function pythonFor({ root, model, resources, log }: PoolRequest): Promise<ProcessOptions['python']> {
  const { settings, machine } = resources;
  if (model.python) return locatePython(model.python, root, { ...settings, hasGpu: machine.gpus > 0 }, log);
  const environment = model.backend === 'python' ? parametersOf(model.config).EXECUTION_ENV_PATH : undefined;
  return environment ? openExecutionEnvironment(environment, join(root, model.directory), log) : undefined;
}

async function startPlaced(request: PoolRequest, starterFor: StarterFor, cpuOnly: boolean): Promise<StartedPool> {
  const { model, version, resources, log } = request;
  const input = {
    ...request,
    sizeBytes: version.sizeBytes,
    machine: resources.machine,
    cpuBudget: resources.cpuBudget,
  };
  const offered = place({ ...input, cpuOnly });
  // Python code that was merely offered a GPU is a CPU model, unless its first worker opens CUDA.
  const gpuIsOptional =
    traitsOf(model.backend).gpu === 'offered' && offered.devices[0].kind === 'GPU' && !modelAsksForGpu(model);
  const cautious = gpuIsOptional ? place({ ...input, cpuOnly: true }) : offered;

  const pool = new WorkerPool(starterFor(cautious, offered.devices), resources, log);
  const abandon = () => pool.abandon();
  request.signal?.throwIfAborted();
  request.signal?.addEventListener('abort', abandon);
  try {
    const first = (await pool.add(offered.devices[0])).report;
    const placement = first.openedGpu ? offered : cautious;
    const others = placement.devices.slice(1).map((device) => (placement === offered ? device : offered.devices[0]));
    const extras = Array.from({ length: request.isAlone ? placement.extraWorkers : 0 }, () =>
      pool.addExtra({ mayRetire: false, takesVcpu: true }),
    );
    // Every start must settle before a failure stops the pool, or a late worker would be left behind.
    const outcomes = await Promise.allSettled([
      ...others.map((device, index) => sleep(index * BETWEEN_STARTS_MS).then(() => pool.add(device))),
      ...extras,
    ]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw ServingError.from(outcome.reason);

    // A sequence is tied to its worker, so those of such a model neither come nor go.
    const mostWorkers = first.config.sequence_batching
      ? pool.slots.length
      : placement.devices.length + placement.extraWorkers;
    announce(request, pool, { ...placement, threads: cautious.threads }, mostWorkers);
    return { pool, config: first.config, growth: { mostWorkers, mostWaitingWorkers: placement.mostWaitingWorkers } };
  } catch (error) {
    await pool.stop();
    throw error;
  } finally {
    request.signal?.removeEventListener('abort', abandon);
  }
}

function announce(
  { model, log }: PoolRequest,
  pool: WorkerPool,
  { devices, threads }: Placement,
  mostWorkers: number,
): void {
  const nameOf = ({ kind, index }: Device) =>
    ({ CPU: 'cpu', GPU: `gpu:${index}`, MODEL: 'its own choice of device' })[kind];
  const device = [...new Set(devices.map(nameOf))].join(', ');
  const workers = pool.slots.length;
  const growth = mostWorkers > workers ? ` (up to ${mostWorkers} under load)` : '';
  log.info(
    {
      event: 'loaded',
      backend: model.backend,
      device,
      workers,
      mostWorkers,
      threads,
      pids: pool.runners.map(({ worker }) => worker.pid),
    },
    `${model.backend} on ${device}, ${plural(workers, 'worker')}${growth}`,
  );
}
