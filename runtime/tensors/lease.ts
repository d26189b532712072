import { SharedBytes } from './shared-bytes';
import { type Block, MIN_SHARED_BYTES, type SharedMemory, writeAt } from './shared-memory';
import { inOwnMemory, type RawTensor, tensorOf } from './tensor';

/** Keeps tensors in shared memory from being overwritten, until all who have joined the lease have released it. */
export class Lease {
  private blocks: Block[] | undefined = undefined;
  private holders = 1;

  get isOpen(): boolean {
    return this.holders > 0;
  }

  get blockCount(): number {
    return this.blocks?.length ?? 0;
  }

  /** Adds a holder, who must call `release` too. */
  join(): void {
    this.holders++;
  }

  release(): void {
    if (--this.holders > 0 || !this.blocks) return;
    for (const block of this.blocks) if (--block.holders === 0) block.memory.free(block);
  }

  keep(tensors: readonly RawTensor[]): void {
    for (const { shared } of tensors) {
      if (!shared) continue;
      shared.assertHeld();
      for (const block of shared.blocks) this.hold(block);
    }
  }

  /** Returns undefined if there is no room, and the tensor must then travel inside its message. */
  allocate(memory: SharedMemory, length: number): Block | undefined {
    const block = memory.allocate(length);
    if (block) this.hold(block);
    return block;
  }

  /** Copies a tensor into shared memory if it is large and fits. Otherwise it returns the same tensor. */
  share(memory: SharedMemory, tensor: RawTensor): RawTensor {
    if (!isWorthSharing(tensor)) return tensor;
    const { name, datatype, shape, bytes } = tensor;
    const block = this.allocate(memory, bytes.length);
    if (!block || !writeAt(memory.fd, bytes, block.offset)) return tensor;
    return tensorOf(name, datatype, shape, new SharedBytes([[block.offset, bytes.length]], [block]));
  }

  hold(block: Block): void {
    block.holders++;
    this.blocks ??= [];
    this.blocks.push(block);
  }
}

/** Whether a tensor is large, and not yet in shared memory. */
export function isWorthSharing(tensor: RawTensor): boolean {
  return !tensor.shared && tensor.bytes.length >= MIN_SHARED_BYTES;
}

/** Makes tensors outlive their present lease: under the receiver's lease if it has one, and otherwise as copies. */
export function handOver(tensors: readonly RawTensor[], receiver: Lease | undefined): readonly RawTensor[] {
  if (!tensors.some(({ shared }) => shared)) return tensors;
  if (!receiver?.isOpen) return tensors.map(inOwnMemory);
  receiver.keep(tensors);
  return tensors;
}
