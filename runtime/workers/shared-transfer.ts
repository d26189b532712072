// The front process's side of passing a batch's large tensors through shared memory.
import { isWorthSharing, type Lease } from '../tensors/lease';
import { SharedBytes } from '../tensors/shared-bytes';
import { type Block, MIN_SHARED_BYTES, type SharedMemory } from '../tensors/shared-memory';
import { type RawTensor, sizeOf, tensorOf } from '../tensors/tensor';
import type { WireTensor } from './frames';
import type { KeyedRequest, Outcome } from './messages';

/** The estimate of a request's outputs is the largest recent size, which fades by this factor with each batch. */
const FADE = 0.99;
const MARGIN = 1.125;

/**
 * A worker allocates nothing itself. Each batch comes with room for outputs of the size that earlier batches had, and
 * outputs that do not fit it come back inside the reply.
 */
export class SharedTransfer {
  private bytesPerRequest = 0;

  /** The room is never larger than `maxResponseBytes`, so that outputs past that limit are still refused. */
  constructor(
    private readonly memory: SharedMemory | undefined,
    private readonly maxResponseBytes: number,
  ) {}

  shareInputs(parts: readonly KeyedRequest[], lease: Lease): readonly KeyedRequest[] {
    const { memory } = this;
    if (!memory || !parts.some(({ tensors }) => tensors.some(isWorthSharing))) return parts;
    return parts.map((part) => ({ ...part, tensors: part.tensors.map((tensor) => lease.share(memory, tensor)) }));
  }

  roomFor(requests: number, lease: Lease): Block | undefined {
    const length = Math.min(Math.ceil(this.bytesPerRequest * requests * MARGIN), this.maxResponseBytes);
    return this.memory && length >= MIN_SHARED_BYTES ? lease.allocate(this.memory, Math.floor(length)) : undefined;
  }

  /** Gives the outputs that lie in the room their bytes, and frees the part of the room that they left empty. */
  receive(outcomes: readonly Outcome[], requests: number, room: Block | undefined): readonly Outcome[] {
    let [largeBytes, usedBytes] = [0, 0];
    const resolve = (tensor: WireTensor): RawTensor => {
      const [extent] = tensor.at ?? [];
      if (!room || !extent) return tensor;
      const [offset, length] = extent;
      if (offset !== room.offset + usedBytes || !(length > 0 && usedBytes + length <= room.length))
        throw new Error('its worker wrote an output outside of its room in shared memory');
      usedBytes += length;
      return tensorOf(tensor.name, tensor.datatype, tensor.shape, new SharedBytes([extent], [room]));
    };
    const resolved = room ? outcomes.map((each) => ({ ...each, tensors: each.tensors.map(resolve) })) : outcomes;
    if (room) room.length = Math.max(usedBytes, 1);
    for (const { tensors } of resolved)
      for (const tensor of tensors) if (sizeOf(tensor) >= MIN_SHARED_BYTES) largeBytes += sizeOf(tensor);
    this.bytesPerRequest = Math.max(largeBytes / requests, this.bytesPerRequest * FADE);
    return resolved;
  }
}
