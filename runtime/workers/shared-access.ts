// A Node worker's side of passing large tensors through shared memory. smserve_worker/shared_memory.py does the same.
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { type Extent, lengthOf, MIN_SHARED_BYTES, readExtents, writeAt } from '../tensors/shared-memory';
import type { WireTensor } from './frames';
import { SHARED_MEMORY_FD } from './messages';

const EMPTY = Buffer.alloc(0);

/** Gives the inputs that lie in shared memory their bytes, in buffers from `allocate`. */
export function readInputs(parts: readonly ModelRequest[], allocate: (size: number) => Buffer): void {
  for (const { tensors } of parts) {
    for (const tensor of tensors as readonly WireTensor[]) {
      if (!tensor.at) continue;
      tensor.bytes = readExtents(SHARED_MEMORY_FD, tensor.at, allocate(lengthOf(tensor.at)));
      tensor.at = undefined;
    }
  }
}

/** Moves the large outputs into the room, one right after another, if all of them fit. */
export function writeOutputs(results: readonly ModelResult[], [start, roomBytes]: Extent): void {
  const large = results.flatMap(({ tensors }) =>
    (tensors as readonly WireTensor[]).filter(({ bytes }) => bytes.length >= MIN_SHARED_BYTES),
  );
  if (large.reduce((sum, { bytes }) => sum + bytes.length, 0) > roomBytes) return;
  let offset = start;
  for (const tensor of large) {
    if (!writeAt(SHARED_MEMORY_FD, tensor.bytes, offset)) return;
    tensor.at = [[offset, tensor.bytes.length]];
    offset += tensor.bytes.length;
    tensor.bytes = EMPTY;
  }
}
