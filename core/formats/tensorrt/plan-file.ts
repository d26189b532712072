// Reads the header of a TensorRT plan. NVIDIA does not document it, so the offsets were taken from real plans.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { DamagedFile } from '../../files/protobuf-file';
import type { FileHeader } from '../../model/description';

const HEADER_BYTES = 28;

/** Up to TensorRT 8.5 a plan begins with `ptrt`, and records only the number of its serialisation format. */
const RELEASE_OF_FORMAT: Readonly<Record<number, string>> = { 205: '8.2', 213: '8.4', 232: '8.5' };

/** The version has four numbers from TensorRT 8.6 on, two before, and is absent for the oldest. Ultralytics adds a prefix. */
export function readPlan(path: string): FileHeader {
  const file = openSync(path, 'r');
  try {
    const headerAt = (position: number) => {
      const header = Buffer.alloc(HEADER_BYTES);
      readSync(file, header, { position });
      return header;
    };
    const first = headerAt(0);
    const start = first.toString('latin1', 4, 5) === '{' && !isPlan(first) ? 4 + first.readUInt32LE(0) : 0;
    const header = headerAt(start);
    if (!isPlan(header)) throw new DamagedFile('it does not begin as one does');
    const hasPrefix = start > 0;
    if (header.toString('latin1', 0, 4) === 'ptrt')
      return { builtWith: RELEASE_OF_FORMAT[header.readUInt32LE(8)], hasPrefix };

    const [size, declared] = [fstatSync(file).size - start, Number(header.readBigUInt64LE(16))];
    if (size < Math.max(declared, HEADER_BYTES))
      throw new DamagedFile(`it ends after ${size} bytes${declared > size ? ` of ${declared}` : ''}`);
    return { builtWith: header.subarray(24, 28).join('.'), hasPrefix };
  } finally {
    closeSync(file);
  }
}

function isPlan(header: Buffer): boolean {
  return /^[fp]trt$/.test(header.toString('latin1', 0, 4));
}
