// What passes between threads.
import type { ErrorData } from '../../core/errors';
import { bufferOf } from '../tensors/tensor';

export interface TaskCall {
  readonly name: string;
  readonly args: readonly unknown[];
}

export interface TaskResult {
  readonly value?: unknown;
  readonly error?: ErrorData;
}

/** Below this, a copy costs less than a transfer. Small buffers also share their memory with others. */
const TRANSFER_FROM_BYTES = 64 * 1024;

type Container = Record<string, unknown>;

function forEachBytes(value: unknown, visit: (owner: Container, key: string, bytes: Uint8Array) => void): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [key, member] of Object.entries(value)) {
    if (member instanceof Uint8Array) visit(value as Container, key, member);
    else forEachBytes(member, visit);
  }
}

/** A Buffer arrives as a plain Uint8Array. */
export function reviveBuffers<T>(message: T): T {
  forEachBytes(message, (owner, key, bytes) => {
    owner[key] = bufferOf(bytes);
  });
  return message;
}

/** The memory of the large buffers in a message, for a sender that has no further use for them. */
export function transferablesOf(message: unknown): ArrayBuffer[] {
  const found = new Set<ArrayBuffer>();
  forEachBytes(
    message,
    (_owner, _key, { buffer, length }) => length >= TRANSFER_FROM_BYTES && found.add(buffer as ArrayBuffer),
  );
  return [...found];
}
