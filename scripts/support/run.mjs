// What every script needs in order to run other programs. It imports only Node's own modules.
import { spawn } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = resolve(fileURLToPath(new URL('../..', import.meta.url)));

/** A failure whose message says all that the user needs, so no stack trace is shown. */
export class ScriptError extends Error {}

/**
 * @typedef {object} RunOptions
 * @property {string} [cwd] The default is the repository's root.
 * @property {Record<string, string>} [env] Variables to add to the environment.
 * @property {boolean} [capture] Whether to return standard output instead of showing it.
 */

/**
 * Runs a program, and rejects unless it succeeds.
 * @param {string} program
 * @param {string[]} args
 * @param {RunOptions} [options]
 * @returns {Promise<string>}
 */
export function run(program, args, { cwd = ROOT, env, capture } = {}) {
  return new Promise((succeed, reject) => {
    const child = spawn(program, args, {
      cwd,
      env: { ...process.env, ...env },
      stdio: ['inherit', capture ? 'pipe' : 'inherit', 'inherit'],
    });
    let printed = '';
    child.stdout?.setEncoding('utf8').on('data', (text) => {
      printed += text;
    });
    /** @type {(reason: string) => void} */
    const fail = (reason) => reject(new ScriptError(`${printed}Failed (${reason}): ${program} ${args.join(' ')}`));
    child.on('error', (error) => fail(error.message));
    child.on('close', (code, signal) => (code === 0 ? succeed(printed.trim()) : fail(signal ?? `exit code ${code}`)));
  });
}

/**
 * Like `Promise.all`, but a failure is reported only once the other tasks have ended, so that none is left running.
 * @param {Promise<unknown>[]} tasks
 * @returns {Promise<void>}
 */
export async function inParallel(tasks) {
  for (const result of await Promise.allSettled(tasks)) if (result.status === 'rejected') throw result.reason;
}

/**
 * @template T
 * @param {(folder: string) => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withTemporaryFolder(work) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'smserve-build-')));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * Runs a script's main function in the repository's root.
 * @param {() => Promise<void>} work
 * @returns {Promise<void>}
 */
export async function main(work) {
  process.chdir(ROOT);
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}
