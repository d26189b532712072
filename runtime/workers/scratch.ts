import { freeNow } from '../base/heap';
import type { ModelResult } from '../tensors/inference';

const ALIGNMENT = 64;
const IDLE_TIMEOUT_MS = 5000;

/** A smaller buffer may be a slice of Node's own pool, which must stay. */
const MIN_FREED_BYTES = 2 ** 16;

/**
 * The memory for the large tensors of one batch at a time, in a backend of our own. Such a worker makes so little other
 * garbage that hundreds of megabytes of tensors would wait for a collection.
 */
export class Scratch {
  private memory = new ArrayBuffer(0);
  private takenBytes = 0;
  private readonly spent = new Set<ArrayBufferLike>();
  private readonly expiry = setTimeout(() => this.expire(), IDLE_TIMEOUT_MS).unref();

  /** Returns a buffer that is valid until `reset`. It may hold the content of an earlier batch. */
  take(size: number): Buffer {
    const start = this.takenBytes;
    this.takenBytes += Math.ceil(size / ALIGNMENT) * ALIGNMENT;
    if (this.takenBytes > this.memory.byteLength) {
      this.spent.add(this.memory);
      this.memory = Buffer.allocUnsafeSlow(this.takenBytes).buffer as ArrayBuffer;
    }
    return Buffer.from(this.memory, start, size);
  }

  /** Has `reset` free the large outputs too. */
  adopt(results: readonly ModelResult[]): void {
    for (const { tensors } of results)
      for (const { bytes } of tensors)
        if (bytes.length >= MIN_FREED_BYTES && bytes.buffer !== this.memory) this.spent.add(bytes.buffer);
  }

  /** Call this once the batch's reply has been written. */
  reset(): void {
    if (this.takenBytes > 0) this.expiry.refresh();
    this.takenBytes = 0;
    if (this.spent.size === 0) return;
    for (const buffer of this.spent) freeNow(buffer);
    this.spent.clear();
  }

  private expire(): void {
    if (this.takenBytes > 0) return;
    freeNow(this.memory);
    this.memory = new ArrayBuffer(0);
  }
}
