// AWS's PyTorch and TensorFlow containers read code/inference.py and code/requirements.txt, and no other place.

import { posix } from 'node:path';
import type { ModelFiles } from '../../core/files/model-files';
import { handlerFormatOf } from '../../core/formats/registry';
import type { AwsContainer } from '../../core/model/aws-container';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import { movedPath, type Rearrangement } from './moves';

const SCRIPT = 'code/inference.py';
const REQUIREMENTS = 'code/requirements.txt';

type Moves = Rearrangement['moves'];

/** Lays an archive out for AWS's PyTorch container. `program` is the value of SAGEMAKER_PROGRAM. */
export function pytorchLayout(files: ModelFiles, { top, models }: ArchiveDescription, program?: string): Rearrangement {
  const [model] = models as [ModelDescription];
  if (handlerFormatOf(model)?.hasManifest) return { moves: [[model.directory, '']] };
  // This container does not put code/lib on the Python path.
  const moves: Moves = [[top, ''], ...libraryMoves(files, posix.join(top, 'code'))];
  const isNamed =
    program !== undefined && posix.basename(program, '.py') === posix.basename(model.handler?.script ?? '', '.py');
  const script = isNamed ? `code/${posix.basename(model.handler?.script ?? '')}` : SCRIPT;
  // TorchServe takes a lone subfolder for the model's own folder, so `code` must not be the only entry.
  const filler =
    files.children(top).length === 1 && files.children(top)[0] === 'code' ? { 'no-weights': '' } : undefined;
  return { moves, written: { ...codeFiles(files, model, moves, script), ...filler } };
}

export function tensorflowLayout(
  files: ModelFiles,
  { top, models }: ArchiveDescription,
  { isMultiModel }: AwsContainer,
): Rearrangement {
  const [model] = models as [ModelDescription];
  const { script, savedModels = [] } = model.handler ?? {};
  // The container names a SavedModel at the top `model`, and on a multi-model endpoint it looks nowhere else.
  const placed = savedModels.map(({ name, version, directory }) => {
    const isFound = !isMultiModel && /^\d+$/.test(posix.basename(directory)) && directory !== top;
    return [
      directory,
      isFound
        ? posix.relative(top, directory)
        : posix.join(isMultiModel || name === 'model' ? '' : name, String(version)),
    ] as const;
  });
  const code =
    script && posix.basename(posix.dirname(script)) === 'code' ? posix.dirname(script) : posix.join(top, 'code');
  const besideScript =
    script && !script.startsWith(`${code}/`) ? files.children(top).filter((name) => name.endsWith('.py')) : [];
  const moves: Moves = [
    [top, ''],
    ...placed,
    [code, 'code'],
    ...besideScript.map((name) => [posix.join(top, name), `code/${name}`] as const),
    // This container skips requirements.txt whenever code/lib exists.
    ...(model.python?.requirements.files.length ? libraryMoves(files, code) : []),
  ];
  return { moves, written: script ? codeFiles(files, model, moves, SCRIPT) : {} };
}

function libraryMoves(files: ModelFiles, code: string): Moves {
  const library = posix.join(code, 'lib');
  // A package that is itself called lib is imported by that name.
  if (files.has(posix.join(library, '__init__.py'))) return [];
  const clash = files.has(posix.join(code, 'requirements.txt'));
  return [
    [library, 'code'],
    ...(clash ? [[posix.join(library, 'requirements.txt'), 'code/requirements-lib.txt'] as const] : []),
  ];
}

/**
 * Writes the script under the name that the container imports, and one requirements file that includes all the others.
 */
function codeFiles(
  files: ModelFiles,
  { handler, python }: ModelDescription,
  moves: Moves,
  script: string,
): Record<string, string | Buffer> {
  const lists = (python?.requirements.files ?? []).filter((file) => posix.basename(file) === 'requirements.txt');
  const texts = lists.map((file) => {
    const path = movedPath(moves, file) ?? file;
    return path === REQUIREMENTS ? files.readText(file).trimEnd() : `-r ${posix.relative('code', path)}`;
  });
  return {
    ...(handler?.script ? { [script]: files.readBytes(handler.script) } : {}),
    ...(texts.length > 0 ? { [REQUIREMENTS]: `${texts.join('\n')}\n` } : {}),
  };
}
