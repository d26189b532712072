// What was read as it was meant, where Triton or AWS's containers would have failed or passed it over.
import { posix } from 'node:path';
import type { ModelDescription } from '../archive/description';
import type { ModelFiles } from '../archive/files';
import { MANIFEST_FILE } from '../archive/manifest';
import { type Finding, type FindingCode, finding } from '../findings';
import { hasByteOrderMark, plural, quote, quoteAll } from '../text';

export function repair(code: FindingCode, file: string | undefined, message: string): Finding {
  return finding(code, { file }, message, 'nothing to do');
}

export function* repairsOf(files: ModelFiles, top: string, models: readonly ModelDescription[]): Generator<Finding> {
  if (top) yield repair('REPAIR_WRAPPER_FOLDER', top, 'this folder only wraps the rest, so it is taken as the top');
  const { clutter, links } = files;
  if (clutter.length > 0)
    yield repair(
      'REPAIR_CLUTTER',
      clutter[0],
      `left out ${quoteAll([...new Set(clutter.map((path) => posix.basename(path)))])}`,
    );
  if (links.length > 0)
    yield repair(
      'REPAIR_LINKS',
      links[0],
      `followed ${plural(links.length, 'symbolic link')}, to pack the files themselves`,
    );

  const isRepository = models.every(({ directory }) => directory !== top);
  const known = [...models.map(({ name }) => name), 'requirements.txt', 'code', MANIFEST_FILE];
  const extras = isRepository ? files.children(top).filter((name) => !known.includes(name)) : [];
  if (extras[0])
    yield repair(
      'REPAIR_EXTRA_FILES',
      posix.join(top, extras[0]),
      `passed over what is not a model: ${quoteAll(extras)}`,
    );

  for (const model of models) {
    yield* model.handler ? handlerRepairs(top, model) : tritonRepairs(files, top, model);
    const labels = model.config.output.flatMap(({ label_filename }) =>
      label_filename ? posix.join(model.directory, label_filename) : [],
    );
    for (const file of [model.source.file, ...labels, ...(model.python?.requirements.files ?? [])]) {
      const oddity = file && files.has(file) && !files.isDirectory(file) ? oddityOf(files.readBytes(file)) : undefined;
      if (oddity) yield repair('REPAIR_ENCODING', file, `read although it ${oddity}`);
    }
  }
}

function oddityOf(bytes: Buffer): string | undefined {
  if (hasByteOrderMark(bytes)) return bytes[0] === 0xef ? 'begins with a byte order mark' : 'is UTF-16';
  return bytes.includes('\r\n') ? 'has Windows line endings' : undefined;
}

function* versionRepairs(
  name: string,
  holder: string,
  folders: readonly { version: number; directory: string }[],
): Generator<Finding> {
  for (const { version, directory } of folders) {
    const written = directory === holder ? '' : posix.basename(directory);
    if (!/^\d+$/.test(written))
      yield repair('REPAIR_VERSION_FOLDER', directory, `there is no version folder, so ${quote(name)} is version 1`);
    else if (written !== String(version))
      yield repair('REPAIR_VERSION_NAME', directory, `this is version ${version} of ${quote(name)}`);
  }
}

function* tritonRepairs(
  files: ModelFiles,
  top: string,
  { name, directory, versions, source }: ModelDescription,
): Generator<Finding> {
  if (directory === top) {
    const file = source.file ?? versions[0]?.file;
    yield repair(
      'REPAIR_MODEL_AT_TOP',
      file,
      `the archive is one model with no folder of its own, so it is called ${quote(name)}`,
    );
  }
  yield* versionRepairs(name, directory, versions);
  const isPadded = (folder: string) => /^0\d+$/.test(posix.basename(folder));
  if (versions.some((version) => isPadded(version.directory))) return;
  for (const skipped of files.children(directory).filter(isPadded))
    yield repair(
      'REPAIR_VERSION_NAME',
      posix.join(directory, skipped),
      'passed over, as in Triton, because other versions have no leading zeros',
    );
}

function* handlerRepairs(top: string, { backend, handler, python }: ModelDescription): Generator<Finding> {
  for (const saved of backend === 'tensorflow_serving' ? (handler?.savedModels ?? []) : [])
    yield* versionRepairs(saved.name, top, [saved]);
  if (backend === 'torchserve') return;
  const usual = (name: string) => posix.join(top, 'code', name);
  if (handler?.script && handler.script !== usual('inference.py'))
    yield repair('REPAIR_CODE_PLACE', handler.script, 'this is taken as the script');
  for (const file of python?.requirements.files ?? []) {
    if (posix.basename(file) === 'requirements.txt' && file !== usual('requirements.txt'))
      yield repair('REPAIR_CODE_PLACE', file, "this is installed, although AWS's containers would not look here");
  }
}
