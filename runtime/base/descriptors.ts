// Divides the file descriptors, so that neither workers nor connections can take those that the other needs.
import { readdirSync } from 'node:fs';
import { messageOf, ServingError } from '../../core/base/errors';
import { readProc } from './proc';

/** The start of the error for a process that cannot be started until another has ended. */
export const NO_DESCRIPTORS = 'the server has too few file descriptors left to start a process';

/** Node itself, its helper threads and the files that a load reads use about this many. */
const OWN_USE = 32;

/** A child takes a pair for each of its three streams and one more as it starts, and keeps half of the first. */
const FOR_A_CHILD = { starting: 8, running: 3 };

/** It is infinite on a system without /proc, where only a developer runs the server. */
export const DESCRIPTOR_LIMIT = Number(
  /^Max open files\s+(\d+)/m.exec(readProc('/proc/self/limits'))?.[1] ?? Number.POSITIVE_INFINITY,
);

/**
 * What a new process must leave free. Any leaves some for connections, such as that of the next health check. That of a
 * new model leaves more, with which the dead workers of other models can be replaced.
 */
const RESERVE = { any: Math.min(DESCRIPTOR_LIMIT / 16, 32), newModel: Math.min(DESCRIPTOR_LIMIT / 6, 192) };

/** Beyond this many connections, idle ones are closed. The cap bounds their memory where descriptors abound. */
export function maxConnections(children: number): number {
  return Math.min(Math.max(Math.floor((DESCRIPTOR_LIMIT - OWN_USE - FOR_A_CHILD.running * children) / 2), 8), 32_768);
}

export function assertDescriptorsFor(purpose: keyof typeof RESERVE): void {
  if (Number.isFinite(DESCRIPTOR_LIMIT) && countFree() < FOR_A_CHILD.starting + RESERVE[purpose]) throw noDescriptors();
}

export function noDescriptors(): ServingError {
  return new ServingError('LOAD_FAILED', `${NO_DESCRIPTORS}; load fewer models, or raise ulimit -n`);
}

/** For the failure of a program that is only tried: a lack of descriptors does not show that it is missing or unfit. */
export function rethrowIfOutOfDescriptors(error: unknown): undefined {
  if (messageOf(error).includes(NO_DESCRIPTORS)) throw error;
}

function countFree(): number {
  try {
    return DESCRIPTOR_LIMIT - readdirSync('/proc/self/fd').length;
  } catch {
    // Listing the descriptors takes one too.
    return 0;
  }
}
