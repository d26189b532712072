import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inject } from 'vitest';
import { onCleanup, ROOT } from './files';

export const SMSERVE = join(ROOT, 'dist/smserve/smserve.js');

export interface RunOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string | Buffer;
  /** Signals go to all its processes, as a terminal's do. npx does not pass them on. */
  ownGroup?: boolean;
}

/** A child process whose output a test can wait for. It is stopped after the file's last test. */
export class Program {
  readonly child: ChildProcess;
  readonly lines: string[] = [];
  readonly exit: Promise<number | null>;
  stderr = '';

  constructor(
    [program, ...args]: string[],
    private readonly options: RunOptions = {},
  ) {
    const { env, cwd, input, ownGroup } = options;
    this.child = spawn(program, args, { env: { ...process.env, ...env }, cwd, detached: ownGroup });
    this.child.stdin.end(input);
    createInterface({ input: this.child.stdout }).on('line', (line) => this.lines.push(line));
    this.child.stderr.on('data', (chunk) => {
      this.stderr += chunk;
    });
    this.exit = once(this.child, 'close').then(([code]) => code);
    onCleanup(() => this.stop());
  }

  get stdout() {
    return this.lines.join('\n');
  }

  async waitFor(pattern: RegExp): Promise<RegExpExecArray> {
    for (let ended = false; ; ) {
      const match = pattern.exec(this.stdout);
      if (match) return match;
      if (ended) throw new Error(`it ended before printing ${pattern}:\n${this.stdout}\n${this.stderr}`);
      ended = await Promise.race([
        this.exit.then(() => true),
        new Promise<boolean>((done) => setTimeout(done, 10, false)),
      ]);
    }
  }

  stop(signal: NodeJS.Signals = 'SIGTERM') {
    if (this.options.ownGroup && isRunning(this.child.pid)) process.kill(-this.child.pid, signal);
    else this.child.kill(signal);
    return this.exit;
  }
}

export async function run(command: string[], options?: RunOptions) {
  const program = new Program(command, options);
  return { code: await program.exit, stdout: program.stdout, stderr: program.stderr };
}

/** Returns the output of a command that must succeed. */
export async function output(command: string[], options?: RunOptions) {
  const { code, stdout, stderr } = await run(command, options);
  if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

export function smserve(...args: string[]) {
  if (!inject('needs').includes('build')) throw new Error('this tier has no build; see test/support/tiers.mts');
  return [process.execPath, SMSERVE, ...args];
}

/** A zombie does not count: where no init process reaps orphans, they stay listed. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** Children, theirs, and so on. Linux only. */
export function descendantsOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [])
      .flatMap((child) => [Number(child), ...descendantsOf(Number(child))]);
  } catch {
    return [];
  }
}
