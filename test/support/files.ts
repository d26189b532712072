import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export const ROOT = resolve(__dirname, '../..');
export const SAMPLES = join(ROOT, 'examples/digits/samples');
export const EXAMPLE_MODELS = join(ROOT, 'examples/digits/models');

/** Python 3.7 with NumPy 1, which .ci/run installs. */
export const OLD_PYTHON = join(ROOT, '.cache/python37');

/** The oldest Python whose NumPy has DLPack, which .ci/run installs too. */
export const PYTHON_38 = join(ROOT, '.cache/python38');

/** Other people's configs, each beside protobuf's own reading of it. They are not ours to include. */
export const CONFIG_CORPUS = process.env.TRITON_CONFIG_CORPUS ?? '';

export type Files = Record<string, string | Uint8Array>;

const cleanups: (() => unknown)[] = [];

/** Runs after the last test of the file, latest first. */
export function onCleanup(cleanup: () => unknown) {
  cleanups.push(cleanup);
}

export async function runCleanups() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

/** A temporary folder with these files. A path that ends in a slash is an empty folder. */
export function folder(files: Files = {}): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'smserve-test-')));
  onCleanup(() => rmSync(root, { recursive: true, force: true }));
  return write(root, files);
}

export function write(root: string, files: Files): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(path.endsWith('/') ? join(root, path) : dirname(join(root, path)), { recursive: true });
    if (!path.endsWith('/')) writeFileSync(join(root, path), content);
  }
  return root;
}

export function under(prefix: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([path, content]) => [`${prefix}/${path}`, content]));
}

/** A model from make_onnx_models.py. */
export function onnx(name: string): Buffer {
  return readFileSync(join(ROOT, '.cache/models/onnx', `${name}.onnx`));
}
