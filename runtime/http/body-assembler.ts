import type { BodyPool } from './body-pool';

const EMPTY: Buffer = Buffer.alloc(0);

/** Joins the chunks of one request body into a single buffer, copying each byte as few times as possible. */
export class BodyAssembler {
  private buffer = EMPTY;
  private received = 0;
  private isPooled = false;

  /** `capacity` is the Content-Length. For a body that declares none, pass 0 and raise it as the chunks arrive. */
  constructor(
    public capacity: number,
    private readonly pool?: BodyPool,
  ) {}

  /** The number of bytes that can still be appended. */
  get remaining(): number {
    return this.capacity - this.received;
  }

  /** The bytes that have been appended so far. */
  get body(): Buffer {
    return this.buffer.length === this.received ? this.buffer : this.buffer.subarray(0, this.received);
  }

  /** Takes as much of the chunk as fits. Returns true if the body is the chunk itself, which must then stay intact. */
  append(chunk: Buffer): boolean {
    if (chunk.length === 0) return false;
    if (this.received === 0 && chunk.length === this.capacity) {
      this.buffer = chunk;
      this.received = chunk.length;
      return true;
    }
    if (this.buffer.length < this.capacity) {
      const larger = this.pool?.take(this.capacity) ?? Buffer.allocUnsafeSlow(this.capacity);
      this.buffer.copy(larger, 0, 0, this.received);
      this.buffer = larger;
      this.isPooled = this.pool !== undefined;
    }
    this.received += chunk.copy(this.buffer, this.received);
    return false;
  }

  /** Returns the body's memory to the pool. Call this only when nothing will read the body again. */
  recycle(): void {
    if (this.isPooled) this.pool?.give(this.buffer);
  }
}
