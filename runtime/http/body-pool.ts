// V8 answers a stream of large buffers with one full garbage collection after another, so their memory is reused.

const POOLED = { fromBytes: 2 ** 16, toBytes: 2 ** 24, mostKeptBytes: 2 ** 26 };
const KEPT_FOR_MS = 5000;

/** Memory for bodies. */
export class BodyPool {
  private kept: ArrayBuffer[] = [];
  private keptBytes = 0;
  private readonly expiry = setTimeout(() => {
    this.kept = [];
    this.keptBytes = 0;
  }, KEPT_FOR_MS).unref();

  /** Its content is that of an earlier body. */
  take(size: number): Buffer {
    if (size < POOLED.fromBytes || size > POOLED.toBytes) return Buffer.allocUnsafe(size);
    const index = this.kept.findLastIndex(({ byteLength }) => byteLength >= size && byteLength < 2 * size);
    const memory = index < 0 ? undefined : this.kept.splice(index, 1)[0];
    if (!memory) return Buffer.allocUnsafeSlow(size);
    this.keptBytes -= memory.byteLength;
    return Buffer.from(memory, 0, size);
  }

  /** For a body from `take` that nothing will read again. */
  give({ buffer, length }: Buffer): void {
    if (length < POOLED.fromBytes || length > POOLED.toBytes) return;
    this.kept.push(buffer as ArrayBuffer);
    this.keptBytes += buffer.byteLength;
    while (this.keptBytes > POOLED.mostKeptBytes) this.keptBytes -= this.kept.shift()?.byteLength ?? 0;
    this.expiry.refresh();
  }
}

/** Frees a socket's chunk that has been copied, in Node 21 and later. Its memory then serves the next read. */
export function freeChunk({ buffer, length }: Buffer): void {
  if (length === buffer.byteLength) (buffer as { transfer?(size: number): void }).transfer?.(0);
}
