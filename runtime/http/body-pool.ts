// Large request bodies reuse their memory, because V8 responds to a stream of large buffers with one full garbage
// collection after another. docs/performance.md has the measurements.
import { freeNow } from '../base/heap';

const POOL_LIMITS = { minBytes: 2 ** 16, maxBytes: 2 ** 24, maxTotalBytes: 2 ** 26 };
const IDLE_TIMEOUT_MS = 5000;

/** A pool of buffers for request bodies. It is emptied when it has been idle for a few seconds. */
export class BodyPool {
  private free: ArrayBuffer[] = [];
  private freeBytes = 0;
  private readonly expiry = setTimeout(() => {
    this.free = [];
    this.freeBytes = 0;
  }, IDLE_TIMEOUT_MS).unref();

  /** Returns a buffer of `size` bytes. It is not cleared, so it may hold the content of an earlier request. */
  take(size: number): Buffer {
    if (size < POOL_LIMITS.minBytes || size > POOL_LIMITS.maxBytes) return Buffer.allocUnsafe(size);
    const index = this.free.findLastIndex(({ byteLength }) => byteLength >= size && byteLength < 2 * size);
    const memory = index < 0 ? undefined : this.free.splice(index, 1)[0];
    if (!memory) return Buffer.allocUnsafeSlow(size);
    this.freeBytes -= memory.byteLength;
    return Buffer.from(memory, 0, size);
  }

  /** Returns a buffer from `take` to the pool. Nothing may read it afterwards. */
  give({ buffer, length }: Buffer): void {
    if (length < POOL_LIMITS.minBytes || length > POOL_LIMITS.maxBytes) return;
    this.free.push(buffer as ArrayBuffer);
    this.freeBytes += buffer.byteLength;
    while (this.freeBytes > POOL_LIMITS.maxTotalBytes) this.freeBytes -= this.free.shift()?.byteLength ?? 0;
    this.expiry.refresh();
  }
}

/** Frees a socket chunk that has been copied, unless it shares its memory. The pool gains nothing without this. */
export function freeChunk({ buffer, length }: Buffer): void {
  if (length === buffer.byteLength) freeNow(buffer);
}
