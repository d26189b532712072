/** Measures how much memory a worker process has taken while it served requests, as opposed to while it loaded models. */
export class Growth {
  /** What the process would use now if it had not grown. It is unknown until a model has been loaded. */
  private baselineBytes?: number;
  private loadsInProgress = 0;
  private beforeLoads = { grownBytes: 0, usedBytes: 0 };

  constructor(private readonly measure: () => number) {}

  private get isLoading(): boolean {
    return this.loadsInProgress > 0;
  }

  get bytes(): number {
    return this.isLoading || this.baselineBytes === undefined ? 0 : this.measure() - this.baselineBytes;
  }

  /** The memory that the loads in progress have taken so far. */
  get loadingBytes(): number {
    return this.isLoading ? Math.max(this.measure() - this.beforeLoads.usedBytes, 0) : 0;
  }

  /** Runs a load or an unload, and leaves the memory that it takes or frees out of the count. */
  async excluding<T>(change: () => Promise<T>): Promise<T> {
    if (!this.isLoading) {
      // A first load that fails ends its process, and so frees all of its memory.
      const usedBytes = this.baselineBytes === undefined ? 0 : this.measure();
      this.beforeLoads = { grownBytes: usedBytes - (this.baselineBytes ?? 0), usedBytes };
    }
    this.loadsInProgress++;
    try {
      return await change();
    } finally {
      if (--this.loadsInProgress === 0) this.baselineBytes = this.measure() - this.beforeLoads.grownBytes;
    }
  }
}
