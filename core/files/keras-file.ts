import { posix } from 'node:path';
import type { ModelFiles } from './model-files';

/** Both formats record the version near their start: HDF5 in its first heap, and the zip in its first entry. */
const HEAD_BYTES = 2 ** 18;

/** The major version of the Keras that wrote a file, or undefined if Keras did not write it. */
export function kerasMajorOf(files: ModelFiles, path: string): number | undefined {
  // Only Keras 2 wrote this file into a SavedModel.
  if (posix.basename(path) === 'keras_metadata.pb') return 2;
  if (!/\.(h5|hdf5|keras)$/.test(path)) return undefined;
  const head = files.readHead(path, HEAD_BYTES).toString('latin1');
  if (!head.includes('keras_version')) return undefined;
  const [, major] = /"keras_version": ?"(\d)\./.exec(head) ?? /\0(\d)\.\d+\.\d+(?:\0|-tf)/.exec(head) ?? [];
  return major === undefined ? undefined : Number(major);
}
