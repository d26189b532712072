// Lists the automatic repairs: what we read as it was meant, where Triton or AWS's containers would fail or ignore it.

import { posix } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { type Finding, repair } from '../base/findings';
import { plural, quoteAll } from '../base/text';
import { MANIFEST_FILE } from '../files/manifest';
import type { ModelFiles } from '../files/model-files';
import { handlerFormatOf } from '../formats/registry';
import type { ModelDescription } from '../model/description';
import { LOCK_FILE } from '../python/lock';
import { tritonRepairs } from '../triton/repairs';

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
  const known = [...models.map(({ name }) => name), 'requirements.txt', 'code', MANIFEST_FILE, LOCK_FILE];
  const extras = isRepository ? files.children(top).filter((name) => !known.includes(name)) : [];
  if (extras[0])
    yield repair(
      'REPAIR_EXTRA_FILES',
      posix.join(top, extras[0]),
      `passed over what is not a model: ${quoteAll(extras)}`,
    );

  for (const model of models) {
    yield* handlerFormatOf(model)?.repairs(top, model) ?? tritonRepairs(files, top, model);
    const labels = model.config.output.flatMap(({ label_filename }) =>
      label_filename ? posix.join(model.directory, label_filename) : [],
    );
    for (const file of [model.source.file, ...labels, ...(model.python?.requirements.files ?? [])]) {
      const deviation =
        file && files.has(file) && !files.isDirectory(file) ? encodingDeviationOf(files.readBytes(file)) : undefined;
      if (deviation) yield repair('REPAIR_ENCODING', file, `read although it ${deviation}`);
    }
  }
}

function encodingDeviationOf(bytes: Buffer): string | undefined {
  const marked = getBOMEncoding(bytes);
  if (marked) return marked === 'utf-8' ? 'begins with a byte order mark' : 'is UTF-16';
  return bytes.includes('\r\n') ? 'has Windows line endings' : undefined;
}
