// Decides whether code that is kept apart serves an archive, where that is in doubt.

import { posix } from 'node:path';
import { type Finding, finding } from '../base/findings';
import type { ModelFiles } from '../files/model-files';
import { HANDLER_FORMATS } from '../formats/registry';
import { definesAny } from '../python/scan';
import { CONFIG_FILE } from '../triton/describe-model';
import { holdsTensorModel } from '../triton/layout';

const HOOKS = HANDLER_FORMATS.flatMap(({ hooks }) => hooks?.names ?? []);

function sourcesOf(files: ModelFiles): string[] {
  return files.entries.map(({ path }) => path).filter((path) => path.endsWith('.py'));
}

/** Whether a folder has Python in it but no inference script, as a training job's source does. */
export function isWithoutHooks(code: ModelFiles): boolean {
  const sources = sourcesOf(code);
  return sources.length > 0 && !sources.some((path) => definesAny(code, path, ['*', ...HOOKS]));
}

export function withoutHooksFinding(file: string | undefined): Finding {
  const cause = 'no file of this code defines a hook such as model_fn, so the archive is served without it';
  return finding('HANDLER_UNUSED', { file }, cause, 'remove the code, or put the inference script there');
}

/** Whether an archive has code of its own, or holds a model that this code cannot be meant for. */
export function needsNoCode(files: ModelFiles, tops: readonly string[], code: ModelFiles): boolean {
  const isScript = (path: string) =>
    tops.includes(posix.dirname(path).replace(/^\.$/, '')) || /(^|\/)code\/[^/]+$/.test(path);
  // A script may well run ONNX files itself, and then it says so.
  const runsOnnx = () => sourcesOf(code).some((path) => /onnx/i.test(code.readText(path)));
  return (
    tops.some((top) => files.foldersHolding(top, CONFIG_FILE).length > 0) ||
    files.entries.some(({ path }) => path.endsWith('MAR-INF')) ||
    sourcesOf(files).some((path) => isScript(path) && definesAny(files, path, HOOKS)) ||
    (tops.some((top) => holdsTensorModel(files, top)) && !runsOnnx())
  );
}
