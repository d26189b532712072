// Builds a response's JSON in pieces, so that its size is known as it grows, and no piece is ever copied again.
import { ServingError } from '../../core/base/errors';
import { MAX_RESPONSE_VARIABLE } from '../../core/base/platform';
import { megabytes } from '../../core/base/text';
import { byteSize, type RawTensor, slicesOf } from '../tensors/tensor';
import { fitsInJson, writeJsonData } from './json-data';

/** A small body is a string, so that it can share one write with the headers. A large one is a list of pieces. */
export type ResponseBody = string | Buffer | readonly Buffer[];

const PIECE_LENGTH = 2 ** 16;
export const VALUES_PER_SLICE = 2 ** 15;

const SAMPLE = { values: 500, margin: 1.25 };

/** No tensor's JSON is more than this many times its bytes. A BOOL comes closest, as "false,". */
const MAX_EXPANSION = 6;

export function piecesOf(body: ResponseBody): readonly Buffer[] {
  if (typeof body === 'string') return [Buffer.from(body)];
  return Buffer.isBuffer(body) ? [body] : body;
}

export function sizeOf(body: ResponseBody): number {
  return typeof body === 'string'
    ? Buffer.byteLength(body)
    : piecesOf(body).reduce((sum, { length }) => sum + length, 0);
}

export class ResponseText {
  private readonly pieces: Buffer[] = [];
  private text = '';
  private bytes = 0;

  constructor(private readonly maxBytes: number) {}

  add(text: string): void {
    this.text += text;
    if (this.text.length >= PIECE_LENGTH) this.flush();
  }

  /** Adds a tensor's elements as comma-separated JSON values. */
  addData(tensor: RawTensor): void {
    let separator = '';
    for (const slice of slicesOf(tensor, VALUES_PER_SLICE)) {
      this.add(separator + writeJsonData(slice));
      separator = ',';
    }
  }

  finish(): string | readonly Buffer[] {
    if (this.pieces.length === 0 && this.text.length * 3 <= this.maxBytes) return this.text;
    this.flush();
    return this.pieces;
  }

  private flush(): void {
    const piece = Buffer.from(this.text);
    this.text = '';
    this.pieces.push(piece);
    this.bytes += piece.length;
    if (this.bytes > this.maxBytes) throw tooLarge(`more than ${megabytes(this.maxBytes)}`);
  }
}

/** Refuses tensors whose JSON would clearly be too large, judging by a sample, before time is spent on writing it. */
export function assertJsonMayFit(tensors: readonly RawTensor[], maxBytes: number): void {
  if (tensors.reduce((sum, { bytes }) => sum + bytes.length, 0) * MAX_EXPANSION <= maxBytes) return;
  const estimate = tensors.reduce((sum, tensor) => sum + estimateJsonBytes(tensor), 0);
  if (estimate > maxBytes * SAMPLE.margin)
    throw tooLarge(`about ${megabytes(estimate)}, and the limit is ${megabytes(maxBytes)}`);
}

function estimateJsonBytes(tensor: RawTensor): number {
  const { datatype, bytes } = tensor;
  if (datatype === 'BYTES' || bytes.length === 0 || !fitsInJson(tensor)) return 0;
  const width = byteSize(datatype, []);
  const count = bytes.length / width;
  // Steps of the golden ratio fall on every column, whereas even steps could fall on the same one in each row.
  const starts = Array.from(
    { length: SAMPLE.values },
    (_, index) => width * Math.floor(((index * 0.618034) % 1) * count),
  );
  const sample = Buffer.concat(starts.map((start) => bytes.subarray(start, start + width)));
  return (writeJsonData({ ...tensor, bytes: sample }).length / SAMPLE.values) * count;
}

function tooLarge(size: string): ServingError {
  return new ServingError(
    'RESPONSE_TOO_LARGE',
    `the response's JSON would be ${size}; ask for binary outputs with "parameters": {"binary_data_output": true}, or raise ${MAX_RESPONSE_VARIABLE}`,
  );
}
