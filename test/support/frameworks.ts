import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Files, ROOT, under } from './files';
import { output } from './processes';

/** The environments that scripts/setup.mjs makes. Naming one spares a test the install. */
export const WITH_TENSORFLOW = { SMSERVE_PYTHON: join(ROOT, '.cache/tensorflow') };
export const WITH_FORESTS = { SMSERVE_PYTHON: join(ROOT, '.cache/forests') };
export const WITH_TORCH = { SMSERVE_PYTHON: join(ROOT, '.cache/torch') };

export const PHOTO = join(ROOT, 'examples/photos/cat.jpg');

/** A file from one of the make_NAME_models.py scripts, such as `torch/double.pt`. */
export function made(path: string): Buffer {
  return readFileSync(join(ROOT, '.cache/models', path));
}

/** The files of a SavedModel from make_tensorflow_models.py, in the folder `at`. */
export function savedModel(at: string, name: string): Files {
  const root = join(ROOT, '.cache/models/tensorflow', name);
  const paths = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((path) =>
    statSync(join(root, path)).isFile(),
  );
  return under(at, Object.fromEntries(paths.map((path) => [path, readFileSync(join(root, path))])));
}

/** Runs Python in one of the environments, with no server between, and parses the JSON that it prints last. */
export async function directly(environment: { SMSERVE_PYTHON: string }, code: string, ...args: string[]) {
  const printed = await output([join(environment.SMSERVE_PYTHON, 'bin/python'), '-c', code, ...args]);
  return JSON.parse(printed.split('\n').at(-1));
}

export function largestDifference(a: unknown[], b: unknown[]): number {
  const [left, right] = [a, b].map((values) => values.flat(Number.POSITIVE_INFINITY) as number[]);
  if (left.length === 0 || left.length !== right.length) return Number.POSITIVE_INFINITY;
  return left.reduce((most, value, index) => Math.max(most, Math.abs(value - right[index])), 0);
}

export const typed = (contentType: string, more: Record<string, string> = {}) => ({
  'content-type': contentType,
  ...more,
});
export const attributes = (text: string) => ({ 'x-amzn-sagemaker-custom-attributes': text });

/** A .npy file, as `numpy.save` writes it. */
export function npy(dtype: string, shape: number[], data: ArrayBufferView): Buffer {
  const header = `{'descr': '${dtype}', 'fortran_order': False, 'shape': (${shape.join(',')},), }`.padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, 'latin1'), Buffer.from(data.buffer)]);
}
