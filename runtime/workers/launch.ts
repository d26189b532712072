// Starts worker processes, by forking where that is safe. For the others, a multi-model endpoint keeps a spare one
// running, so that a load need not wait for an interpreter to start.
import { join, resolve } from 'node:path';
import { formatOf } from '../../core/formats/registry';
import { CUDA_FOLDER } from '../../core/settings/image-settings';
import { variableOf } from '../../core/settings/settings';
import type { ModelSpec } from '../backends/backend';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import type { Logger } from '../base/logger';
import { cudaVariables } from '../dependencies/cuda-libraries';
import type { Python } from '../dependencies/python';
import { type Child, type Launch, spawnChild } from './child';
import { ForkServer } from './fork-server';
import { SIDE_MESSAGE_MARK } from './messages';
import { type ProcessServices, WorkerProcess } from './worker-process';

const THREAD_VARIABLES = [
  'OMP_NUM_THREADS',
  'MKL_NUM_THREADS',
  'OPENBLAS_NUM_THREADS',
  'RAYON_NUM_THREADS',
  'TF_NUM_INTRAOP_THREADS',
];

/** Our own backends make little garbage, so their workers need neither a large young generation nor threads for it. */
const SMALL_HEAP_FLAGS = ['--max-semi-space-size=1', '--single-threaded-gc', '--v8-pool-size=1'];

/** A used spare is replaced after this delay, so that starting the next does not slow the new model's first request. */
const REPLENISH_AFTER_MS = 100;

export interface ProcessOptions {
  /** The interpreter, for a model that runs in Python. */
  readonly python?: Python;
  /** True if the model may share a process with other models. */
  readonly mayShare: boolean;
  /** The process that `fork` has made for this worker. */
  readonly forked?: Child;
}

export class Launcher {
  /** There is at most one spare per language, started with the same command and environment as the last process. */
  private readonly spares = new Map<string, { readonly launch: string; readonly process: WorkerProcess }>();
  private readonly forkServers = new Map<string, ForkServer>();
  private isClosed = false;

  constructor(
    private keepsSpares: boolean,
    private readonly log: Logger,
    private readonly services: ProcessServices,
  ) {}

  get spareProcesses(): WorkerProcess[] {
    return [...this.spares.values()].map((spare) => spare.process);
  }

  /** Resolves with undefined for a worker that must be spawned. */
  async fork(spec: ModelSpec, options: ProcessOptions): Promise<Child | undefined> {
    const { adapter, handler, threads } = spec;
    // With more than one thread, the math libraries start theirs as they are imported, and a fork would lose them.
    if (adapter.runsIn !== 'python' || !adapter.preloads || threads > 1) return undefined;
    if (process.platform !== 'linux' || this.isClosed) return undefined;
    const [launch, modules] = [launchOf(spec, options, this.keepsSpares), [adapter.module, ...adapter.preloads]];
    const key = JSON.stringify([launch, modules]);
    for (const [each, { isAlive, isUnfit }] of this.forkServers)
      if (!isAlive && !isUnfit) this.forkServers.delete(each);
    const server = this.forkServers.get(key) ?? new ForkServer(launch, modules, this.services.sharedMemory?.fd);
    this.forkServers.set(key, server);
    return server.fork(handler?.importPath.map((folder) => resolve(handler.root, folder)) ?? []);
  }

  start(spec: ModelSpec, options: ProcessOptions, log: Logger): WorkerProcess {
    if (options.forked) return new WorkerProcess(options.forked, log, this.services);
    const launch = launchOf(spec, options, this.keepsSpares);
    const [language, wanted] = [options.python ? 'python' : 'node', JSON.stringify(launch)];
    const spare = this.spares.get(language);
    this.spares.delete(language);
    if (this.keepsSpares) setTimeout(() => this.replenish(language, launch), REPLENISH_AFTER_MS).unref();
    if (spare?.launch === wanted && spare.process.isAlive) return Object.assign(spare.process, { log });
    spare?.process.kill('was not needed');
    return this.spawn(launch, log);
  }

  /** Stops the fork servers and the replacing of spares, and returns the current spares for the caller to kill. */
  close(): WorkerProcess[] {
    this.keepsSpares = false;
    this.isClosed = true;
    for (const server of this.forkServers.values()) server.stop();
    return this.spareProcesses;
  }

  private spawn(launch: Launch, log: Logger): WorkerProcess {
    return new WorkerProcess(spawnChild(launch, this.services.sharedMemory?.fd), log, this.services);
  }

  private replenish(language: string, launch: Launch): void {
    if (!this.keepsSpares || this.spares.has(language)) return;
    try {
      this.spares.set(language, { launch: JSON.stringify(launch), process: this.spawn(launch, this.log) });
    } catch {
      // The error is ignored, because the next load reports it if that cannot start a process either.
    }
  }
}

function launchOf(
  { backend, threads, packages }: ModelSpec,
  { python, mayShare }: ProcessOptions,
  isMultiModel: boolean,
): Launch {
  // The process imports these as it starts, so that a spare has already done so when a model needs it.
  const preloaded = packages['onnxruntime-node'] ? [packages['onnxruntime-node']] : [];
  const flags = formatOf({ backend }).runsCode ? [] : SMALL_HEAP_FLAGS;
  const command = python
    ? [python.executable, join(BUNDLE_DIRECTORY, 'python', 'smserve_main.py')]
    : [process.execPath, ...flags, join(BUNDLE_DIRECTORY, 'node-worker.js'), ...preloaded];
  // Each math library would otherwise start a thread for every core, in every worker.
  const count = process.env.OMP_NUM_THREADS || String(threads);
  const env = {
    ...Object.fromEntries(THREAD_VARIABLES.map((variable) => [variable, count])),
    PYTHONUNBUFFERED: '1',
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONIOENCODING: 'utf-8:backslashreplace',
    // By default TensorFlow would reserve all of a GPU's memory, and fill the log as it starts.
    TF_FORCE_GPU_ALLOW_GROWTH: 'true',
    TF_CPP_MIN_LOG_LEVEL: '1',
    // torch would compile a kernel for some common operations, with a C compiler that the image lacks.
    TORCH_DISABLE_NATIVE_JIT: '1',
    // On a multi-model endpoint, glibc must return the weights of unloaded models to the system. Elsewhere it should
    // keep one request's memory for the next, which avoids a page fault for every 4 KB of every tensor.
    MALLOC_MMAP_THRESHOLD_: String(mayShare && isMultiModel ? 2 ** 20 : 2 ** 25),
    MALLOC_TRIM_THRESHOLD_: String(isMultiModel ? 2 ** 23 : 2 ** 27),
    ...process.env,
    // Only Node gets the image's own CUDA 13, whose files would shadow those of a TensorFlow on CUDA 12.
    ...(python ? python.variables : cudaVariables(join(BUNDLE_DIRECTORY, CUDA_FOLDER))),
    ORT_DISABLE_TELEMETRY: '1',
    SMSERVE_WORKER_MARK: SIDE_MESSAGE_MARK,
    [variableOf('pythonIndexCredentials')]: undefined,
  };
  return { command, env };
}
