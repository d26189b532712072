export interface QueuedRequest {
  /** How long it may wait for its turn. */
  readonly ttlMs: number;
  /** Exactly one of these two is called, and neither may reject. */
  run(): Promise<void>;
  drop(reason: 'expired' | 'closed'): Promise<void>;
}

/** An asynchronous endpoint's queue, which runs requests in the order of their arrival and so many at a time. */
export class RequestQueue {
  concurrency = 1;
  private readonly waiting = new Map<QueuedRequest, NodeJS.Timeout>();
  private readonly unfinished = new Set<Promise<void>>();
  private running = 0;

  add(request: QueuedRequest): void {
    this.waiting.set(
      request,
      setTimeout(() => this.drop(request, 'expired'), request.ttlMs),
    );
    this.advance();
  }

  /** Drops the requests that are waiting, and resolves once all the others have ended. */
  async close(): Promise<void> {
    for (const request of this.waiting.keys()) this.drop(request, 'closed');
    await Promise.all(this.unfinished);
  }

  private advance(): void {
    for (const request of this.waiting.keys()) {
      if (this.running >= this.concurrency) return;
      this.remove(request);
      this.running++;
      this.track(
        request.run().finally(() => {
          this.running--;
          this.advance();
        }),
      );
    }
  }

  private drop(request: QueuedRequest, reason: 'expired' | 'closed'): void {
    this.remove(request);
    this.track(request.drop(reason));
  }

  private remove(request: QueuedRequest): void {
    clearTimeout(this.waiting.get(request));
    this.waiting.delete(request);
  }

  private track(work: Promise<void>): void {
    this.unfinished.add(work);
    void work.finally(() => this.unfinished.delete(work));
  }
}
