import { existsSync, statSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { extract } from 'tar';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { isInside } from '../../core/files/model-files';
import type { Logger } from '../base/logger';
import { installOnce } from '../installing/install';
import { hashFile } from './hash-file';
import type { Python } from './python';

/**
 * The interpreter of a model's `EXECUTION_ENV_PATH`: a conda-pack archive, or an environment's folder. The worker runs
 * on that interpreter itself, so unlike Triton's it may be of any Python version.
 */
export async function openExecutionEnvironment(
  configured: string,
  modelDirectory: string,
  log: Logger,
): Promise<Python> {
  const invalid = (problem: string) =>
    new ServingError('CONFIG_INVALID', `EXECUTION_ENV_PATH is ${quote(configured)}, ${problem}`);
  const path = resolve(modelDirectory, configured.replace(/^\$\$TRITON_MODEL_DIRECTORY/, '.'));
  if (!existsSync(path))
    throw invalid('which does not exist; put it beside config.pbtxt and write $$TRITON_MODEL_DIRECTORY/NAME');

  const root = statSync(path).isDirectory() ? path : await unpack(path, log);
  const executable = ['python', 'python3'].map((name) => join(root, 'bin', name)).find(existsSync);
  if (!executable) throw invalid('which has no bin/python; make it with conda-pack');
  const prepend = (folder: string, variable: string) =>
    [join(root, folder), process.env[variable]].filter(Boolean).join(delimiter);
  return {
    executable,
    variables: {
      PATH: prepend('bin', 'PATH'),
      LD_LIBRARY_PATH: prepend('lib', 'LD_LIBRARY_PATH'),
      CONDA_PREFIX: root,
      PYTHONNOUSERSITE: '1',
    },
  };
}

/**
 * Unpacks an environment into the cache. The key is its content hash, so that archives which carry the same environment
 * share one copy.
 */
async function unpack(file: string, log: Logger): Promise<string> {
  // Links are kept as they are, even absolute ones, since this code is about to run with the server's rights anyway.
  const fill = (cwd: string) =>
    extract({
      file,
      cwd,
      strict: true,
      preservePaths: true,
      preserveOwner: false,
      filter: (path) => isInside(cwd, resolve(cwd, path)),
    });
  return installOnce(
    { area: 'python', label: `the environment ${basename(file)}`, identity: await hashFile(file), fill },
    log,
  );
}
