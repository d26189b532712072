// The front process's side of passing a batch's large tensors through shared memory.
import { type ModelRequest, withTensors } from '../tensors/inference';
import { isWorthSharing, type Lease } from '../tensors/lease';
import { SharedBytes } from '../tensors/shared-bytes';
import { type Block, MIN_SHARED_BYTES, type SharedMemory } from '../tensors/shared-memory';
import { type RawTensor, sizeOf, tensorOf } from '../tensors/tensor';
import type { WireTensor } from './frames';
import type { KeyedRequest, Outcome } from './messages';

/** The estimate of what a worker will write is the largest recent size, which fades by this factor with each batch. */
const FADE = 0.99;
const MARGIN = 1.125;

/** The outputs of a batch's calls are held until it ends, so a long loop of calls must not go on adding to them. */
const MAX_BLOCKS_FOR_CALLS = 64;

/** A batch's part of the shared memory. */
export interface BatchMemory {
  /** Holds the batch's inputs and outputs. */
  readonly lease: Lease;
  /** Where the worker may write the inputs of its calls to other models, and at the end its outputs. */
  readonly room?: Block;
}

/**
 * A worker allocates nothing itself. Each batch comes with room for as much as earlier batches wrote, and tensors that do
 * not fit it come inside their message.
 */
export class SharedTransfer {
  private bytesPerRequest = 0;
  private bytesPerCall = 0;

  /** The room is never larger than `maxResponseBytes`, so that tensors past that limit are still refused. */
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
    const expected = Math.max(this.bytesPerRequest * requests, this.bytesPerCall);
    const length = Math.min(Math.ceil(expected * MARGIN), this.maxResponseBytes);
    return this.memory && length >= MIN_SHARED_BYTES ? lease.allocate(this.memory, Math.floor(length)) : undefined;
  }

  /** Gives the outputs that lie in the room their bytes, and frees the part of the room that they left empty. */
  receive(outcomes: readonly Outcome[], requests: number, room: Block | undefined): readonly Outcome[] {
    const reader = room && new RoomReader(room);
    const resolved = reader ? outcomes.map((each) => ({ ...each, tensors: reader.resolve(each.tensors) })) : outcomes;
    if (reader) room.length = Math.max(reader.usedBytes, 1);
    const largeBytes = resolved.reduce((sum, { tensors }) => sum + largeBytesOf(tensors), 0);
    this.bytesPerRequest = Math.max(largeBytes / requests, this.bytesPerRequest * FADE);
    this.bytesPerCall *= FADE;
    return resolved;
  }

  /** Does the same for the inputs of a call that a batch waits for, and lets the call's outputs stay in shared memory. */
  receiveCall(request: ModelRequest, { lease, room }: BatchMemory): ModelRequest {
    const tensors = room ? new RoomReader(room).resolve(request.tensors) : request.tensors;
    this.bytesPerCall = Math.max(largeBytesOf(tensors), this.bytesPerCall);
    const receiver = lease.blockCount < MAX_BLOCKS_FOR_CALLS ? lease : undefined;
    return withTensors(request, tensors, request.outputs, request.sequence, receiver);
  }
}

/** Follows the tensors that a worker has written to its room, one right after another. */
class RoomReader {
  usedBytes = 0;

  constructor(private readonly room: Block) {}

  resolve(tensors: readonly WireTensor[]): RawTensor[] {
    const { room } = this;
    return tensors.map((tensor) => {
      const [extent] = tensor.at ?? [];
      if (!extent) return tensor;
      const [offset, length] = extent;
      if (offset !== room.offset + this.usedBytes || !(length > 0 && this.usedBytes + length <= room.length))
        throw new Error('its worker wrote a tensor outside of its room in shared memory');
      this.usedBytes += length;
      return tensorOf(tensor.name, tensor.datatype, tensor.shape, new SharedBytes([extent], [room]));
    });
  }
}

function largeBytesOf(tensors: readonly RawTensor[]): number {
  return tensors.reduce((sum, tensor) => sum + (sizeOf(tensor) >= MIN_SHARED_BYTES ? sizeOf(tensor) : 0), 0);
}
