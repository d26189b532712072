import { MEMORY_SHARE_FOR_WORKERS, type Settings } from '../../core/settings';
import type { Logger } from '../base/logger';
import type { Machine } from '../base/machine';
import { Memory } from '../base/memory';
import { Metrics } from '../metrics/metrics';
import { Threads } from '../threads/threads';
import { WorkerProcesses } from '../workers/worker-processes';

/** What all models of a server share. */
export class Resources {
  readonly processes: WorkerProcesses;
  readonly threads: Threads;
  readonly memory: Memory;
  readonly metrics: Metrics;
  /** How many workers a CPU model can have when nothing else competes. */
  readonly cpuBudget: number;
  private extraWorkers = 0;
  private promisedBytes = 0;

  constructor(
    readonly settings: Settings,
    readonly machine: Machine,
    log: Logger,
  ) {
    this.processes = new WorkerProcesses(settings, log);
    this.threads = new Threads(machine.vcpus);
    this.memory = new Memory(machine.memoryBytes, () => this.processes.all);
    this.metrics = new Metrics(this.memory, machine.gpus, log);
    this.cpuBudget = Math.max(1, Math.round(settings.workersPerVcpu * machine.vcpus));
  }

  get timeoutMs(): number {
    return this.settings.timeoutSeconds * 1000;
  }

  /**
   * Starts an extra worker if the budget and memory allow, and gives undefined otherwise. Every model has its first
   * worker regardless, so only the others are counted. Call `returnExtra` when a worker that takes a vCPU is gone.
   */
  startExtra<T>(costBytes: number, takesVcpu: boolean, start: () => Promise<T>): Promise<T> | undefined {
    if (takesVcpu && this.extraWorkers >= this.cpuBudget - 1) return undefined;
    const wouldBeFree = this.memory.freeBytes - this.promisedBytes - costBytes;
    if (wouldBeFree < this.memory.limitBytes * (1 - MEMORY_SHARE_FOR_WORKERS)) return undefined;
    if (takesVcpu) this.extraWorkers++;
    this.promisedBytes += costBytes;
    return start()
      .catch((error: unknown) => {
        if (takesVcpu) this.returnExtra();
        throw error;
      })
      .finally(() => {
        this.promisedBytes -= costBytes;
      });
  }

  returnExtra(): void {
    this.extraWorkers--;
  }
}
