// Defines the messages between the main thread and its helper threads, and how their buffers are passed.
import type { ErrorData } from '../../core/base/errors';
import { bufferOf } from '../tensors/tensor';

export interface TaskCall {
  readonly name: string;
  readonly args: readonly unknown[];
}

export interface TaskResult {
  readonly value?: unknown;
  readonly error?: ErrorData;
}

/** Smaller buffers are copied, which costs less than a transfer and is safe when they share Node's buffer pool. */
const MIN_TRANSFER_BYTES = 64 * 1024;

type Container = Record<string, unknown>;

function forEachBytes(value: unknown, visit: (owner: Container, key: string, bytes: Uint8Array) => void): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [key, member] of Object.entries(value)) {
    if (member instanceof Uint8Array) visit(value as Container, key, member);
    else forEachBytes(member, visit);
  }
}

/** Restores the Buffers in a message, which arrive from another thread as plain Uint8Arrays. */
export function reviveBuffers<T>(message: T): T {
  forEachBytes(message, (owner, key, bytes) => {
    owner[key] = bufferOf(bytes);
  });
  return message;
}

/** Lists the large buffers of a message, so that they are transferred and not copied. The sender then loses them. */
export function transferablesOf(message: unknown): ArrayBuffer[] {
  const found = new Set<ArrayBuffer>();
  forEachBytes(
    message,
    (_owner, _key, { buffer, length }) => length >= MIN_TRANSFER_BYTES && found.add(buffer as ArrayBuffer),
  );
  return [...found];
}
