// Divides the file descriptors, so that neither workers nor connections can take those that the other needs.
import { readdirSync } from 'node:fs';
import { readProc } from './proc';

/** Node itself, its helper threads and the files that a load reads use about this many. */
const OWN_USE = 32;

/** A spawn needs this many for a moment: a pair for each of the child's streams, and one to report a failed exec. */
const FOR_A_SPAWN = 8;

/** Returns infinity on a system without /proc, where only a developer runs the server. */
function descriptorLimit(): number {
  return Number(/^Max open files\s+(\d+)/m.exec(readProc('/proc/self/limits'))?.[1] ?? Number.POSITIVE_INFINITY);
}

const LIMIT = descriptorLimit();

/** Beyond this many connections, the idle ones are closed. The cap bounds their memory where descriptors abound. */
export const MAX_CONNECTIONS = Math.min(Math.max(Math.floor((LIMIT - OWN_USE) / 2), 8), 32_768);

/** Checks that another process would still leave descriptors for connections, such as that of the next health check. */
export function hasDescriptorsForProcess(): boolean {
  if (!Number.isFinite(LIMIT)) return true;
  try {
    return LIMIT - readdirSync('/proc/self/fd').length >= FOR_A_SPAWN + Math.min(LIMIT / 8, 128);
  } catch {
    // Listing the descriptors takes one too.
    return false;
  }
}
