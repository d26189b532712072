import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from 'node:child_process';

let tether: readonly string[] | undefined;

/**
 * Starts a child that does not outlive this process. Closing a socket cannot stop one that is stuck in native code,
 * so where util-linux is present the kernel is asked to kill it.
 */
export function spawnTethered(command: readonly string[], options: SpawnOptions): ChildProcess {
  if (!tether) {
    const flags = ['--pdeathsig', 'KILL', '--'];
    const works = process.platform === 'linux' && spawnSync('setpriv', [...flags, 'true']).status === 0;
    tether = works ? ['setpriv', ...flags] : [];
  }
  const [program = '', ...args] = [...tether, ...command];
  return spawn(program, args, options);
}

export function describeExit(code: number | null, signal: string | null): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}
