// Finds files that are present but hold nothing: empty ones, and the pointers that a clone without Git LFS leaves.

import type { Finding } from '../base/findings';
import { finding } from '../base/findings';
import type { ModelFiles } from './model-files';

const POINTER = { start: 'version https://git-lfs', minBytes: 100, maxBytes: 1024 };

export function isPointer(files: ModelFiles, path: string): boolean {
  const size = files.isDirectory(path) ? 0 : files.sizeOf(path);
  return size >= POINTER.minBytes && size <= POINTER.maxBytes && files.readText(path).startsWith(POINTER.start);
}

export function pointerFinding(file: string, isNeeded: boolean): Finding {
  return finding(
    'FILE_IS_LFS_POINTER',
    { file, line: 1 },
    `this is a Git LFS pointer, not the file itself${isNeeded ? '' : ', which matters if the model reads it'}`,
    'run git lfs pull, and pack it again',
    isNeeded ? 'error' : 'warning',
  );
}

/** Checks a file that a model is certain to read. */
export function contentFindings(files: ModelFiles, file: string): Finding[] {
  if (files.sizeOf(file) === 0)
    return [finding('FILE_EMPTY', { file }, 'the file is empty', 'download or export it again')];
  return isPointer(files, file) ? [pointerFinding(file, true)] : [];
}
