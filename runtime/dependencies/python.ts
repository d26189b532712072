import { basename, dirname, join } from 'node:path';
import { messageOf, ServingError } from '../../core/errors';
import { variableOf } from '../../core/settings';
import { quote } from '../../core/text';
import type { Logger } from '../logger';
import { installOnce, run } from './install';
import { identifyRequirements } from './requirements';

const DEFAULT_PYTHON = 'python3';

const PROBE = `
import importlib.util, json, sys
print(json.dumps({"executable": sys.executable, "version": sys.version_info[:2], "hasNumpy": bool(importlib.util.find_spec("numpy"))}))
`;

interface Interpreter {
  readonly executable: string;
  readonly version: readonly [number, number];
  readonly hasNumpy: boolean;
}

const probed = new Map<string, Promise<Interpreter>>();

/**
 * Finds the interpreter for a Python model. One that the user named is taken as it is. Otherwise `python3` serves if
 * it has NumPy and the model lists no requirements, and else an environment is made from it, in the cache.
 */
export async function locatePython(
  chosen: string | undefined,
  requirements: readonly string[],
  log: Logger,
): Promise<string> {
  const base = await probe(chosen ?? DEFAULT_PYTHON);
  if (chosen && !base.hasNumpy) {
    throw new ServingError(
      'SETTING_INVALID',
      `${variableOf('python')} names ${quote(chosen)}, which has no NumPy; install it there`,
    );
  }
  if (chosen || (base.hasNumpy && requirements.length === 0)) return base.executable;

  const interpreterIn = (environment: string) => join(environment, 'bin', 'python');
  const directory = await installOnce(
    {
      area: 'python',
      label: ['NumPy', ...requirements.map((file) => `${basename(dirname(file))}/${basename(file)}`)].join(' and '),
      identity: [
        base.executable,
        base.version,
        await Promise.all(requirements.map((file) => identifyRequirements(file))),
      ],
      async fill(partial) {
        await run(base.executable, ['-m', 'venv', partial]);
        const wanted = ['numpy', ...requirements.flatMap((file) => ['--requirement', file])];
        await run(
          interpreterIn(partial),
          ['-m', 'pip', 'install', '--disable-pip-version-check', ...wanted],
          dirname(requirements.at(-1) ?? partial),
        );
      },
    },
    log,
  );
  return interpreterIn(directory);
}

function probe(command: string): Promise<Interpreter> {
  const interpreter = probed.get(command) ?? inspect(command);
  probed.set(command, interpreter);
  interpreter.catch(() => probed.delete(command));
  return interpreter;
}

async function inspect(command: string): Promise<Interpreter> {
  const unusable = (reason: string) =>
    new ServingError(
      'INSTALL_FAILED',
      `Python models need Python 3.8 or later, but ${reason}; install one, or set ${variableOf('python')} to one`,
    );
  const output = await run(command, ['-c', PROBE]).catch((error: unknown) => {
    throw unusable(messageOf(error));
  });
  const interpreter: Interpreter = JSON.parse(output.trim().split('\n').at(-1) ?? '');
  if (interpreter.version[1] < 8) throw unusable(`${command} is ${interpreter.version.join('.')}`);
  return interpreter;
}
