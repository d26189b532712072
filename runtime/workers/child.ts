import { writeFile } from 'node:fs/promises';
import type { Duplex, Readable } from 'node:stream';
import { yieldToFront } from '../base/priority';
import { exitOf, spawnTethered } from '../base/spawn';
import { CHANNEL_FD } from './messages';

export interface Launch {
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;
}

/** A running process, whether we spawned it or a fork server made it. */
export interface Child {
  readonly pid: number | undefined;
  readonly channel: Duplex;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** False once it has exited or been killed. */
  readonly isAlive: boolean;
  /** Resolves with words such as "exited with code 1". */
  readonly exited: Promise<string>;
  kill(): void;
}

export function spawnChild({ command, env }: Launch, sharedMemoryFd: number | undefined): Child {
  const child = spawnTethered(command, { env, stdio: ['ignore', 'pipe', 'pipe', 'pipe', sharedMemoryFd ?? 'ignore'] });
  if (child.pid) rankBelowFront(child.pid);
  return {
    pid: child.pid,
    channel: child.stdio[CHANNEL_FD] as Duplex,
    stdout: child.stdout as Readable,
    stderr: child.stderr as Readable,
    get isAlive() {
      return child.exitCode === null && child.signalCode === null && !child.killed;
    },
    exited: exitOf(child),
    kill: () => void child.kill('SIGKILL'),
  };
}

export function rankBelowFront(pid: number): void {
  // If memory does run out, Linux then kills the largest worker and not the front process. Other systems lack the file.
  writeFile(`/proc/${pid}/oom_score_adj`, '1000').catch(() => {});
  yieldToFront(pid);
}
