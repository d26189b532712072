import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ServingError, systemCode } from '../../core/base/errors';
import { cacheDirectory } from '../../core/settings/cache';
import { describeExit, spawnTethered } from '../base/spawn';

const PROGRESS_INTERVAL_MS = 10_000;
const QUOTED_LINES = { first: 4, last: 12 };

/** The logger methods that installation uses. The image build has no full logger, and supplies only these. */
export interface InstallLog {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export interface Installation {
  readonly area: string;
  /** A description of what is installed, for logs and errors. */
  readonly label: string;
  /** Every input that affects the result. Its hash is the cache key. */
  readonly identity: unknown;
  fill(directory: string): Promise<void>;
}

const running = new Map<string, Promise<void>>();

/**
 * Returns a cache folder, filling it on first use. It is built aside and renamed into place, so a failed or
 * interrupted install is never mistaken for a whole one, and processes that race need no lock.
 */
export async function installOnce(installation: Installation, log: InstallLog): Promise<string> {
  const identity = JSON.stringify([installation.identity, process.platform, process.arch]);
  const directory = join(
    cacheDirectory(installation.area),
    createHash('sha256').update(identity).digest('hex').slice(0, 24),
  );
  if (!existsSync(directory)) {
    const install =
      running.get(directory) ?? fill(installation, directory, log).finally(() => running.delete(directory));
    running.set(directory, install);
    await install;
  }
  return directory;
}

async function fill(installation: Installation, directory: string, log: InstallLog): Promise<void> {
  const { label } = installation;
  const started = Date.now();
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  log.info({ event: 'install', directory }, `installing ${label}, on first use only`);
  const progress = setInterval(
    () => log.info({ event: 'install' }, `still installing ${label} (${elapsed()})`),
    PROGRESS_INTERVAL_MS,
  );
  const partial = await mkdtemp(`${directory}.partial-`);
  const discard = () => rmSync(partial, { recursive: true, force: true, maxRetries: 3 });
  process.once('exit', discard);
  try {
    await installation.fill(partial);
    await rename(partial, directory).catch((error: unknown) => {
      if (!existsSync(directory)) throw error;
    });
    log.info({ event: 'install' }, `installed ${label} in ${elapsed()}`);
  } catch (error) {
    throw ServingError.from(error, 'INSTALL_FAILED').within(`cannot install ${label}`);
  } finally {
    clearInterval(progress);
    await rm(partial, { recursive: true, force: true });
    process.off('exit', discard);
  }
}

/** Runs a program without a shell and returns its output. A failure quotes the program's own reason. */
export async function run(
  program: string,
  args: readonly string[],
  { cwd, env, isQuotedWhole }: { cwd?: string; env?: NodeJS.ProcessEnv; isQuotedWhole?: boolean } = {},
): Promise<string> {
  const child = spawnTethered([program, ...args], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const abandon = () => child.kill('SIGKILL');
  process.prependOnceListener('exit', abandon);
  const [[code, signal], stdout, stderr] = await Promise.all([
    once(child, 'exit'),
    text(child.stdout as Readable),
    text(child.stderr as Readable),
  ])
    .catch((error: unknown) =>
      Promise.reject(systemCode(error) === 'ENOENT' ? new Error(`${program} was not found`, { cause: error }) : error),
    )
    .finally(() => process.off('exit', abandon));
  if (code === 0) return stdout;
  const output = stderr.trim() || stdout.trim() || `${program} ${describeExit(code, signal)}`;
  throw new Error(isQuotedWhole ? output : reasonIn(output));
}

/**
 * Shortens an installer's output to its start and its end: it names what failed first, and a build's own error last.
 */
function reasonIn(output: string): string {
  const all = output.split('\n').filter((line) => line.trim());
  const lines = all.slice(
    Math.max(
      all.findIndex((line) => /^\s*(error|×|npm err)/i.test(line)),
      0,
    ),
  );
  const { first, last } = QUOTED_LINES;
  return (lines.length > first + last ? [...lines.slice(0, first), '...', ...lines.slice(-last)] : lines).join('\n');
}
