import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ServingError, systemCode } from '../../core/base/errors';
import { publishFolder } from '../../core/files/cached-folder';
import { matchesInventory, readInventory, takeInventory } from '../../core/files/inventory';
import { diskFull, freeBytesIn, isDiskFull, StorageError } from '../../core/files/storage';
import { withTemporaryFolder } from '../../core/files/temporary';
import { type CacheArea, cacheDirectoryToRead, cacheStorage } from '../../core/settings/cache';
import { describeExit, killGroup, spawnTethered } from '../base/spawn';
import { nextTurn } from '../base/turns';

const PROGRESS_INTERVAL_MS = 10_000;
const QUOTED_LINES = { first: 4, last: 12 };
const INVENTORY_FILE = '.smserve-inventory.json';

/** Python's venv needs nearly this much, and hides the system's reason, so with less a failure is put down to the disk. */
const FULL_BELOW_BYTES = 32 * 2 ** 20;

/** The logger methods that installation uses. The image build has no full logger, and supplies only these. */
export interface InstallLog {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export interface Installation {
  readonly area: CacheArea;
  /** A description of what is installed, for logs and errors. */
  readonly label: string;
  /** Every input that affects the result. Its hash is the cache key. */
  readonly identity: unknown;
  fill(directory: string): Promise<void>;
  /** Whether a file may change or go after the install, so that this is no damage. */
  mayChange?(path: string): boolean;
  /** Checks what the sizes of the files cannot tell. */
  isUsable?(directory: string): boolean | Promise<boolean>;
}

const running = new Map<string, Promise<void>>();

/** The folders that this process has made or checked. A large one takes too long to check for every model. */
const trusted = new Set<string>();

/**
 * Returns a cache folder, filling it on first use and again if it is damaged. It is built aside and renamed into place,
 * so a failed or interrupted install is never mistaken for a whole one, and processes that race need no lock.
 */
export async function installOnce(installation: Installation, log: InstallLog): Promise<string> {
  const identity = JSON.stringify([installation.identity, process.platform, process.arch]);
  const directory = join(
    cacheDirectoryToRead(installation.area),
    createHash('sha256').update(identity).digest('hex').slice(0, 24),
  );
  if (trusted.has(directory) && existsSync(join(directory, INVENTORY_FILE))) return directory;
  const install =
    running.get(directory) ?? provide(installation, directory, log).finally(() => running.delete(directory));
  running.set(directory, install);
  await install;
  trusted.add(directory);
  return directory;
}

async function isWhole(installation: Installation, directory: string): Promise<boolean> {
  const inventory = readInventory(join(directory, INVENTORY_FILE));
  return (await matchesInventory(directory, inventory)) && (installation.isUsable?.(directory) ?? true);
}

async function provide(installation: Installation, directory: string, log: InstallLog): Promise<void> {
  if (await isWhole(installation, directory)) return;
  const { label } = installation;
  const started = Date.now();
  const elapsed = () => `${Math.round((Date.now() - started) / 1000)} s`;
  const reason = existsSync(directory) ? 'since the cached copy is not known to be whole' : 'on first use only';
  log.info({ event: 'install', directory }, `installing ${label}, ${reason}`);
  const progress = setInterval(
    () => log.info({ event: 'install' }, `still installing ${label} (${elapsed()})`),
    PROGRESS_INTERVAL_MS,
  );
  try {
    await fill(installation, directory);
    log.info({ event: 'install' }, `installed ${label} in ${elapsed()}`);
  } catch (error) {
    if (!(error instanceof StorageError))
      throw ServingError.from(error, 'INSTALL_FAILED').within(`cannot install ${label}`);
    const code = isDiskFull(error) ? 'INSTALL_FAILED' : error.code;
    throw new StorageError(code, `cannot install ${label}: ${error.problem}`, error.fix, { cause: error });
  } finally {
    clearInterval(progress);
  }
}

function fill(installation: Installation, directory: string): Promise<void> {
  const storage = cacheStorage(installation.area);
  return withTemporaryFolder(storage, async (partial) => {
    await installation.fill(partial).catch((error: unknown) => {
      throw freeBytesIn(storage.directory) < FULL_BELOW_BYTES ? diskFull(storage, error) : error;
    });
    const inventory = (await takeInventory(partial)).filter(([path]) => !installation.mayChange?.(path));
    await writeFile(join(partial, INVENTORY_FILE), JSON.stringify(inventory));
    await publishFolder(partial, directory, storage, (other) => isWhole(installation, other));
  });
}

interface RunOptions {
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly isQuotedWhole?: boolean;
  /** Matches a line of standard error that means failure, whatever the exit code. */
  readonly failure?: RegExp;
}

/** Runs an installer with a temporary folder of ours, since one that is killed cannot remove its own downloads. */
export function runInstaller(program: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  return withTemporaryFolder(cacheStorage('recipes'), (TMPDIR) =>
    run(program, args, { ...options, env: { ...options.env, TMPDIR } }),
  );
}

/** Runs a program without a shell and returns its output. A failure quotes the program's own reason. */
export async function run(
  program: string,
  args: readonly string[],
  { cwd, env, isQuotedWhole, failure }: RunOptions = {},
): Promise<string> {
  await nextTurn();
  const child = spawnTethered([program, ...args], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  // The whole group must stop before the folders that it writes into are removed.
  const abandon = () => killGroup(child);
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
  const complaint = failure?.exec(stderr)?.[0];
  if (complaint) throw new Error(complaint);
  if (code === 0) return stdout;
  const output = stderr.trim() || stdout.trim() || `${program} ${describeExit(code, signal)}`;
  throw new Error(isQuotedWhole ? output : reasonIn(output), { cause: new Error(output) });
}

/**
 * Shortens an installer's output to its start and its end: it names what failed first, and a build's own error last.
 */
function reasonIn(output: string): string {
  const all = output.split('\n').filter((line) => line.trim());
  const lines = all.slice(
    Math.max(
      all.findIndex((line) => /^\s*(error|\u00d7|npm err)/i.test(line)),
      0,
    ),
  );
  const { first, last } = QUOTED_LINES;
  return (lines.length > first + last ? [...lines.slice(0, first), '...', ...lines.slice(-last)] : lines).join('\n');
}
