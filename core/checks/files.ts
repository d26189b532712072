// Checks that the files which a model names exist, and have real content.

import { posix } from 'node:path';
import { type Finding, finding } from '../base/findings';
import { megabytes, quote, suggest } from '../base/text';
import { reporterFor } from '../config/source';
import { parametersOf } from '../config/types';
import { isPointer, pointerFinding } from '../files/content';
import type { ModelFiles } from '../files/model-files';
import type { ModelDescription } from '../model/description';
import { VENDORED } from '../python/imports';
import { MAX_PARSED_BYTES, scanFile } from '../python/scan';

const WEIGHTS = /\.(bin|ckpt|h5|joblib|keras|msgpack|npy|npz|onnx|ot|pb|pkl|pth?|safetensors)$/;

/**
 * Reports empty files and Git LFS pointers. A clone often has pointers for unused formats, so a pointer is an error
 * only where the model has no real weights.
 */
export function pointerFindings(files: ModelFiles, { versions, handler }: ModelDescription): Finding[] {
  // A script that only calls another model has a size of 0, because the files beside it are that model's.
  const paths = versions
    .filter(({ sizeBytes }) => !handler || sizeBytes > 0)
    .flatMap(({ directory }) => files.filesUnder(directory).map(({ path }) => path));
  const withoutContent = paths.filter(
    (path) => isPointer(files, path) || (WEIGHTS.test(path) && files.sizeOf(path) === 0),
  );
  const hasWeights = paths.some((path) => WEIGHTS.test(path) && !withoutContent.includes(path));
  return withoutContent.map((path) =>
    isPointer(files, path)
      ? pointerFinding(path, WEIGHTS.test(path) && !hasWeights)
      : finding(
          'FILE_EMPTY',
          { file: path },
          'the file is empty, which matters if the model reads it',
          'download or export it again',
          'warning',
        ),
  );
}

/** Checks the labels, warm-up data, initial states and packed environment that a config names. */
export function* namedFileFindings(
  files: ModelFiles,
  { config, directory, source }: ModelDescription,
): Generator<Finding> {
  const environment = parametersOf(config).EXECUTION_ENV_PATH?.replace(/^\$\$TRITON_MODEL_DIRECTORY\/*/, '');
  const named: [path: string, field: string, folder: string, name: string | undefined][] = [
    ...config.output.map(({ label_filename }, index): (typeof named)[number] => [
      `output.${index}.label_filename`,
      'label_filename',
      '',
      label_filename,
    ]),
    ...config.model_warmup.flatMap(({ inputs }, index) =>
      Object.entries(inputs).map(([name, input]): (typeof named)[number] => [
        `model_warmup.${index}.inputs.${name}`,
        'input_data_file',
        'warmup',
        input.input_data_file,
      ]),
    ),
    ...(config.sequence_batching?.state ?? []).map(({ initial_state }, index): (typeof named)[number] => [
      `sequence_batching.state.${index}`,
      'data_file',
      'initial_state',
      initial_state[0]?.data_file,
    ]),
    // An absolute path points into the image, whose files cannot be seen from here.
    ['parameters.EXECUTION_ENV_PATH', 'EXECUTION_ENV_PATH', '', environment?.startsWith('/') ? undefined : environment],
  ];
  for (const [at, field, folder, name] of named) {
    if (!name) continue;
    const path = posix.join(directory, folder, name).replace(/\/$/, '');
    if (isPointer(files, path)) yield pointerFinding(path, true);
    if (files.has(path) || path.startsWith('..')) continue;
    const beside = files
      .children(posix.dirname(path).replace(/^\.$/, ''))
      .filter((each) => posix.extname(each) === posix.extname(path));
    const fix = `put it at ${quote(path)}${beside.length > 0 ? `, or ${suggest(posix.basename(path), beside)}` : ''}`;
    yield reporterFor(source)('FILE_MISSING', at, `${field} names ${quote(name)}, which is not in the archive`, fix);
  }
}

/** Names the code that could not be parsed, because the packages that it imports are then not installed for it. */
export function* unparsedFindings(files: ModelFiles, { code }: ModelDescription): Generator<Finding> {
  for (const { file } of code?.sources ?? []) {
    if (files.sizeOf(file) > MAX_PARSED_BYTES)
      yield finding(
        'CHECK_SKIPPED',
        { file },
        `the script is larger than ${megabytes(MAX_PARSED_BYTES)}, so its imports and functions were not checked`,
        'move its data to a file of its own, or list all that it imports in requirements.txt',
        'warning',
      );
    for (const line of VENDORED.test(file) ? [] : scanFile(files, file).uncheckedLines)
      yield finding(
        'CHECK_SKIPPED',
        { file, line },
        'the statement that starts here could not be parsed, so the imports in it were not checked',
        'if it is valid Python, list what it imports in requirements.txt',
        'warning',
      );
  }
}
