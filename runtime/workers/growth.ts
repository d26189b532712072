/** Measures how much memory a worker process has taken while it served requests, as opposed to while it loaded models. */
export class Growth {
  /** What the process would use now if it had not grown. It is unknown until a model has been loaded. */
  private baselineBytes?: number;
  private loadsInProgress = 0;
  private bytesBeforeLoads = 0;

  constructor(private readonly measure: () => number) {}

  get isLoading(): boolean {
    return this.loadsInProgress > 0;
  }

  get bytes(): number {
    return this.isLoading || this.baselineBytes === undefined ? 0 : this.measure() - this.baselineBytes;
  }

  /** Runs a load or an unload, and leaves the memory that it takes or frees out of the count. */
  async excluding<T>(change: () => Promise<T>): Promise<T> {
    if (!this.isLoading) this.bytesBeforeLoads = this.bytes;
    this.loadsInProgress++;
    try {
      return await change();
    } finally {
      if (--this.loadsInProgress === 0) this.baselineBytes = this.measure() - this.bytesBeforeLoads;
    }
  }
}
