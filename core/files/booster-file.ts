// Recognises XGBoost's own model files by their bytes, since a file's name does not tell its form.

import type { ModelFiles } from './model-files';

export interface BoosterFile {
  readonly form: 'json' | 'ubjson' | 'binary';
  /** The major and minor version that wrote it. It is undefined for a file whose end is missing. */
  readonly version?: string;
  readonly featureCount?: number;
}

/** Versions before 1.0 record none, and this is the last of them. */
export const UNVERSIONED_XGBOOST = '0.90';

/** The old binary form begins with a struct of this size, which the objective's name follows. */
const BINARY_HEADER_BYTES = 136;

/** The model's parameters and its version come after the trees, with only the objective's settings between them. */
const TAIL_BYTES = 2 ** 16;

const JSON_VERSION = /"version"\s*:\s*\[\s*(\d+)\s*,\s*(\d+)\s*,/;
/** A typed array of three small integers, each after its marker. */
const UBJSON_VERSION = /version\[#L\0{7}.[iU](.)[iU](.)/s;
const FEATURE_COUNT = /num_feature(?:"\s*:\s*"|SL\0{7}.)(\d+)/s;

/** Finds the version in a booster as JSON or UBJSON, which a pickled booster also holds. `text` is Latin-1. */
export function boosterVersionIn(text: string): string | undefined {
  const written = JSON_VERSION.exec(text)?.slice(1);
  const packed = UBJSON_VERSION.exec(text)?.slice(1);
  return (written ?? packed?.map((byte) => byte.charCodeAt(0)))?.join('.');
}

export function featureCountIn(text: string): number | undefined {
  const [, count] = FEATURE_COUNT.exec(text) ?? [];
  return count === undefined ? undefined : Number(count);
}

/** Returns undefined for any other kind of file. */
export function readBooster(files: ModelFiles, path: string): BoosterFile | undefined {
  const head = files.readHead(path, 256);
  const start = head.toString('latin1');
  const form = /^(\xef\xbb\xbf)?\s*\{\s*"learner"\s*:/.test(start)
    ? 'json'
    : /^\{L\0{7}.learner/s.test(start) && 'ubjson';
  if (!form) return readBinaryHeader(start.startsWith('binf') ? head.subarray(4) : head);
  const tail = files.readTail(path, TAIL_BYTES).toString('latin1');
  return { form, version: boosterVersionIn(tail), featureCount: featureCountIn(tail) };
}

function readBinaryHeader(head: Buffer): BoosterFile | undefined {
  if (!/^.\0{7}(reg|binary|multi|count|rank|survival):/s.test(head.toString('latin1', BINARY_HEADER_BYTES)))
    return undefined;
  const [major, minor] = [head.readInt32LE(20), head.readInt32LE(24)];
  return {
    form: 'binary',
    version: major > 0 ? `${major}.${minor}` : UNVERSIONED_XGBOOST,
    featureCount: head.readUInt32LE(4),
  };
}
