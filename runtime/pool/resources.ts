import { MEMORY_SHARE_FOR_WORKERS, type Settings } from '../../core/settings/settings';
import type { Logger } from '../base/logger';
import type { Machine } from '../base/machine';
import { Memory } from '../base/memory';
import { Metrics } from '../metrics/metrics';
import type { SharedMemory } from '../tensors/shared-memory';
import { Threads } from '../threads/threads';
import type { MetricUpdate } from '../workers/messages';
import { StartGate } from '../workers/start-gate';
import { WorkerProcesses } from '../workers/worker-processes';
import { watchMemory } from './memory-watch';

/** What differs in an extra front process. */
export interface ExtraFrontRole {
  readonly number: number;
  /** The number of extra front processes, which divide the memory for request bodies among them. */
  readonly count: number;
  /** Asks the main front process, which alone polls the models' own readiness checks. */
  isReady(name: string, version: number): Promise<boolean>;
  /** Updates a custom metric in the main front process, which keeps all of them, and resolves with its new value. */
  applyMetric(update: MetricUpdate): Promise<number>;
}

/** The processes, threads, memory and metrics that all models of a server share. */
export class Resources {
  readonly processes: WorkerProcesses;
  readonly startGate: StartGate;
  readonly threads: Threads;
  readonly memory: Memory;
  readonly metrics: Metrics;
  /** The maximum number of workers for a CPU model, if no other model competes for the vCPUs. */
  readonly cpuBudget: number;
  private extraWorkers = 0;
  private reservedBytes = 0;

  constructor(
    readonly settings: Settings,
    readonly machine: Machine,
    log: Logger,
    readonly sharedMemory: SharedMemory | undefined,
    readonly extraFront?: ExtraFrontRole,
  ) {
    this.processes = new WorkerProcesses(settings, log, {
      maxResponseBytes: settings.maxResponseMb * 2 ** 20,
      sharedMemory,
      onLinesDropped: (lines) => this.metrics.droppedLines.inc(lines),
    });
    this.startGate = new StartGate(machine.vcpus);
    this.threads = new Threads(machine.vcpus);
    this.memory = new Memory(
      machine.memoryBytes,
      settings.memoryLimitMb !== undefined,
      () => this.processes.all,
      sharedMemory,
    );
    this.metrics = new Metrics(this.memory, machine.gpus, log);
    this.cpuBudget = Math.max(1, Math.round(settings.workersPerVcpu * machine.vcpus));
    watchMemory(this.memory, this.processes);
  }

  get timeoutMs(): number {
    return this.settings.timeoutSeconds * 1000;
  }

  /**
   * Starts an extra worker if the CPU budget and memory allow, and returns undefined otherwise. A model's first worker
   * is always started and is not counted. Call `releaseExtraWorker` when a worker that takes a vCPU has stopped.
   */
  startExtraWorker<T>(costBytes: number, takesVcpu: boolean, start: () => Promise<T>): Promise<T> | undefined {
    if (takesVcpu && this.extraWorkers >= this.cpuBudget - 1) return undefined;
    const wouldBeFree = this.memory.freeBytes - this.reservedBytes - costBytes;
    if (wouldBeFree < this.memory.limitBytes * (1 - MEMORY_SHARE_FOR_WORKERS)) return undefined;
    const { workerMemoryMb } = this.settings;
    if (workerMemoryMb && this.memory.usedBytes + this.reservedBytes + costBytes > workerMemoryMb * 2 ** 20)
      return undefined;
    if (takesVcpu) this.extraWorkers++;
    this.reservedBytes += costBytes;
    return start()
      .catch((error: unknown) => {
        if (takesVcpu) this.releaseExtraWorker();
        throw error;
      })
      .finally(() => {
        this.reservedBytes -= costBytes;
      });
  }

  releaseExtraWorker(): void {
    this.extraWorkers--;
  }
}
