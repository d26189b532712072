// Builds the benchmark's requests, which are the same for every server.
import { toBytes } from '../runtime/tensors/tensor';

export interface Request {
  readonly body: Buffer;
  readonly headers: Readonly<Record<string, string>>;
}

/** Returns deterministic values that print with as many digits as NumPy's `tolist` gives a float32. */
export const floats = (length: number) => Float32Array.from({ length }, (_, index) => Math.sin(index + 1));

export function plainRequest(contentType: string, body: string | Buffer): Request {
  return { body: Buffer.from(body), headers: { 'content-type': contentType } };
}

export function jsonRequest(datatype: string, shape: number[], data: unknown[], name = 'x'): Request {
  return plainRequest('application/json', JSON.stringify({ inputs: [{ name, datatype, shape, data }] }));
}

export function binaryRequest(
  datatype: string,
  shape: number[],
  tensors: Record<string, NodeJS.TypedArray | Buffer[]>,
  binaryOutput = true,
): Request {
  const contents = Object.values(tensors).map((data) => toBytes(data as Uint8Array));
  const inputs = Object.keys(tensors).map((name, index) => ({
    name,
    datatype,
    shape,
    parameters: { binary_data_size: contents[index]?.length },
  }));
  const json = Buffer.from(JSON.stringify({ inputs, parameters: { binary_data_output: binaryOutput } }));
  return {
    body: Buffer.concat([json, ...contents]),
    headers: { 'content-type': 'application/octet-stream', 'inference-header-content-length': String(json.length) },
  };
}

export function imageRequest(form: 'binary' | 'json', height = 224): Request {
  const [shape, x] = [[1, 3, height, 224], floats(3 * height * 224)];
  return form === 'binary' ? binaryRequest('FP32', shape, { x }) : jsonRequest('FP32', shape, [...x]);
}

/** A request in the binary format whose response is JSON, so that the server's time goes into writing numbers. */
export function echoRequest(length: number): Request {
  return binaryRequest('FP32', [1, length], { INPUT0: floats(length) }, false);
}

export const SMALL_REQUEST = jsonRequest('FP32', [1, 16], [...floats(16)]);

const WORDS =
  'the film was slow to start but its last hour is warm, funny and far better than the reviews led me to expect'.split(
    ' ',
  );

/** Returns 16 texts of different lengths, in no order of length, because real callers' texts differ so. */
export function sentences(minWords: number, maxWords: number): string[] {
  return Array.from({ length: 16 }, (_, index) => {
    const length = minWords + Math.round((((index * 7) % 16) / 15) * (maxWords - minWords));
    return Array.from({ length }, (_word, at) => WORDS[(index + at) % WORDS.length]).join(' ');
  });
}
