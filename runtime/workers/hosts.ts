import { join } from 'node:path';
import type { ModelSpec } from '../backends/backend';
import { BUNDLE_DIRECTORY } from '../bundle';
import type { Python } from '../dependencies/python';
import type { Logger } from '../logger';
import { WorkerProcess } from './worker-process';

/** Bounds how many models one crash or one slow model can hold up. */
const MODELS_PER_SHARED_HOST = 100;

const THREAD_VARIABLES = [
  'OMP_NUM_THREADS',
  'MKL_NUM_THREADS',
  'OPENBLAS_NUM_THREADS',
  'RAYON_NUM_THREADS',
  'TF_NUM_INTRAOP_THREADS',
];

export interface Hosting {
  /** The interpreter, for a model that runs in Python. */
  readonly python?: Python;
  /** Whether the model may live in a process with others. */
  readonly shared: boolean;
}

/** A model copy's place in a process. */
export interface Lease {
  readonly process: WorkerProcess;
  readonly copy: number;
  /** Tells apart the models, so that two copies of one never share a process. */
  readonly model: string;
  readonly deathListeners: ((reason: string) => void)[];
  /** Resolves once the process is gone, if this was its last model. */
  release(): Promise<void>;
}

interface Host {
  readonly process: WorkerProcess;
  /** The device whose small models it takes. Absent for a process of one model. */
  readonly sharedOn?: string;
  readonly leases: Set<Lease>;
}

/** All worker processes of the server. */
export class Hosts {
  private readonly hosts = new Set<Host>();
  private lastCopy = 0;

  constructor(private readonly log: Logger) {}

  /** The memory of the front and of every worker. */
  get residentBytes(): number {
    return [...this.hosts].reduce((sum, host) => sum + host.process.residentBytes, process.memoryUsage.rss());
  }

  lease(spec: ModelSpec, hosting: Hosting, modelLog: Logger): Lease {
    const model = spec.versionDirectory;
    const sharedOn = hosting.shared ? `${spec.device.kind}:${spec.device.index}` : undefined;
    const hasRoom = ({ process, leases }: Host) =>
      process.isAlive &&
      leases.size > 0 &&
      leases.size < MODELS_PER_SHARED_HOST &&
      ![...leases].some((lease) => lease.model === model);
    const host =
      [...this.hosts].find((candidate) => sharedOn && candidate.sharedOn === sharedOn && hasRoom(candidate)) ??
      this.start(spec, hosting, sharedOn, sharedOn ? this.log : modelLog);

    const lease: Lease = {
      process: host.process,
      copy: ++this.lastCopy,
      model,
      deathListeners: [],
      release: async () => {
        if (host.leases.delete(lease) && host.leases.size === 0) await host.process.stop();
      },
    };
    host.leases.add(lease);
    return lease;
  }

  /** For a shutdown that cannot wait. */
  async killAll(): Promise<void> {
    const hosts = [...this.hosts];
    for (const host of hosts) {
      host.leases.clear();
      host.process.kill('was stopped with the server');
    }
    await Promise.all(hosts.map((host) => host.process.ended));
  }

  private start(spec: ModelSpec, { python }: Hosting, sharedOn: string | undefined, log: Logger): Host {
    const command = python
      ? [python.executable, join(BUNDLE_DIRECTORY, 'python', 'smserve_main.py')]
      : [process.execPath, join(BUNDLE_DIRECTORY, 'node-worker.js')];
    const host = {
      process: new WorkerProcess(command, { ...workerEnvironment(spec.threads), ...python?.variables }, log),
      sharedOn,
      leases: new Set<Lease>(),
    };
    this.hosts.add(host);
    void host.process.ended.then((reason) => {
      this.hosts.delete(host);
      for (const listener of [...host.leases].flatMap((lease) => lease.deathListeners)) listener(reason);
    });
    return host;
  }
}

function workerEnvironment(threads: number): NodeJS.ProcessEnv {
  // Each math library would otherwise start a thread for every core, in every worker.
  const count = process.env.OMP_NUM_THREADS || String(threads);
  return {
    ...Object.fromEntries(THREAD_VARIABLES.map((variable) => [variable, count])),
    PYTHONUNBUFFERED: '1',
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONIOENCODING: 'utf-8:backslashreplace',
    // TensorFlow would take all of a GPU's memory, and fill the log with its start-up.
    TF_FORCE_GPU_ALLOW_GROWTH: 'true',
    TF_CPP_MIN_LOG_LEVEL: '1',
    ...process.env,
    ORT_DISABLE_TELEMETRY: '1',
  };
}
