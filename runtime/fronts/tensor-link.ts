import type { Duplex } from 'node:stream';
import { Numbered } from '../base/numbered';
import { oncePerTurn } from '../base/turns';
import { isWorthSharing, Lease } from '../tensors/lease';
import { SharedBytes } from '../tensors/shared-bytes';
import type { SharedMemory } from '../tensors/shared-memory';
import { type RawTensor, tensorOf } from '../tensors/tensor';
import { FrameReader, type WireTensor, writeFrame } from '../workers/frames';

interface Message {
  readonly tensors: readonly RawTensor[];
}

interface Part {
  tensors: readonly WireTensor[];
  /** The sender keeps the tensors in shared memory until this number comes back. */
  loan?: number;
}

interface Frame {
  readonly kind: 'messages';
  readonly parts: readonly Part[];
  readonly returned: readonly number[];
}

/**
 * Carries messages with tensors between two front processes. All those of one turn of the event loop share a frame, which
 * is why a request costs the receiver so much less than it would over HTTP. Large tensors are lent in shared memory.
 */
export class TensorLink<Sent extends Message, Received extends Message> {
  private readonly loans = new Numbered<Lease>();
  private parts: Part[] = [];
  private returned: number[] = [];
  private readonly flushSoon = oncePerTurn(() => this.flush());
  private isClosed = false;

  /** A tensor that `deliver` needs after it has returned must be kept by a lease of its own. */
  constructor(
    private readonly socket: Duplex,
    private readonly memory: SharedMemory | undefined,
    private readonly deliver: (message: Received) => void,
  ) {
    const frames = new FrameReader<Frame>((frame) => this.receive(frame));
    // The error is ignored, because it means that the other process has died, and its exit gives the reason.
    socket.on('data', (chunk: Buffer) => frames.read(chunk)).on('error', () => {});
  }

  /** Takes the message over, and may change it. */
  send(message: Sent): void {
    if (this.isClosed) return;
    const [{ memory }, part]: [this, Part] = [this, message];
    if (memory && part.tensors.some((tensor) => tensor.shared || isWorthSharing(tensor))) {
      const lease = new Lease();
      lease.keep(part.tensors);
      part.tensors = part.tensors.map((tensor) => lease.share(memory, tensor));
      part.loan = this.loans.add(lease);
    }
    this.parts.push(part);
    // Large tensors that found no room must not add up to more than a frame can hold.
    if (part.tensors.some(isWorthSharing)) this.flush();
    else this.flushSoon();
  }

  /** Call this when the other process has ended, and so returns no more loans. */
  close(): void {
    this.isClosed = true;
    this.socket.destroy();
    for (const lease of this.loans.removeAll()) lease.release();
  }

  private flush(): void {
    const frame: Frame = { kind: 'messages', parts: this.parts, returned: this.returned };
    if (frame.parts.length + frame.returned.length === 0) return;
    [this.parts, this.returned] = [[], []];
    if (!this.isClosed) writeFrame(this.socket, frame);
  }

  private receive({ parts, returned }: Frame): void {
    for (const loan of returned) this.loans.remove(loan)?.release();
    for (const part of parts) {
      const lease = this.borrow(part);
      this.deliver(part as Message as Received);
      lease?.release();
    }
  }

  /** Gives the lent tensors their bytes. The loan is returned once no lease holds any of them. */
  private borrow(part: Part): Lease | undefined {
    const { loan } = part;
    if (loan === undefined || !this.memory) return undefined;
    const free = () => {
      this.returned.push(loan);
      this.flushSoon();
    };
    const [lease, block] = [new Lease(), { memory: { fd: this.memory.fd, free }, offset: 0, length: 0, holders: 0 }];
    lease.hold(block);
    part.tensors = part.tensors.map((tensor) => {
      const { name, datatype, shape, at } = tensor;
      return at ? tensorOf(name, datatype, shape, new SharedBytes(at, new Array(at.length).fill(block))) : tensor;
    });
    return lease;
  }
}
