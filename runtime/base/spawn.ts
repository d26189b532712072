import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { assertDescriptorsFor, noDescriptors } from './descriptors';

/**
 * A shell script that kills our children's process groups if we die. Each line of its input lists the live groups, and
 * the input closes when this process ends, even by SIGKILL.
 */
const REAPER =
  'trap "" INT TERM; while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done';

const groups = new Set<number>();
let reaper: ChildProcess | undefined;

/**
 * Starts a child in a process group of its own, which ends when the child or this process does. Closing a socket could
 * not stop a child that is stuck in native code, nor what it has started.
 */
export function spawnTethered([program = '', ...args]: readonly string[], options: SpawnOptions): ChildProcess {
  assertDescriptorsFor('any');
  const child = spawn(program, args, { ...options, detached: true });
  // Node reports a lack of descriptors twice: by a child with no streams, and by an error that must have a listener.
  if (!child.on('error', () => {}).stdio) throw noDescriptors();
  if (child.pid !== undefined) child.once('exit', tether(child.pid));
  return child;
}

/** Ties a process group to this process. It returns what to call once the group's leader has exited. */
export function tether(pid: number): () => void {
  groups.add(pid);
  notifyReaper();
  return () => {
    groups.delete(pid);
    notifyReaper();
    killGroup({ pid });
  };
}

/** Kills a tethered child and all that it has started. */
export function killGroup({ pid }: { readonly pid?: number }): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group has no processes left.
  }
}

export function countChildren(): number {
  return groups.size;
}

function notifyReaper(): void {
  if (reaper?.exitCode !== null || reaper.signalCode !== null) {
    reaper = spawn('/bin/sh', ['-c', REAPER], { stdio: ['pipe', 'ignore', 'ignore'], detached: true }).on(
      'error',
      () => {},
    );
    reaper.unref();
    (reaper.stdin as Socket | null)?.on('error', () => {}).unref();
  }
  reaper.stdin?.write(`${[...groups].join(' ')}\n`);
}

/** Resolves with words such as "exited with code 1". */
export function exitOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.once('exit', (code, signal) => resolve(describeExit(code, signal)));
    child.on('error', (error) => resolve(`could not start (${error.message})`));
  });
}

export function describeExit(code: number | null, signal: string | null): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}
