import { contentTypeOfFile } from '../../core/base/content-type';
import { ServingError } from '../../core/base/errors';
import { binaryContentType } from '../../core/base/platform';
import { jsonSizeOf } from '../../runtime/protocol/content-type';
import type { EncodedBody } from '../../runtime/protocol/encode';
import { writeJsonData } from '../../runtime/protocol/json-data';
import { isNpy, readNpy } from '../../runtime/protocol/npy';
import { widenHalves } from '../../runtime/tensors/half';
import { type RawTensor, toBytes } from '../../runtime/tensors/tensor';
import { readInput } from './read-input';

export interface BodyOptions {
  readonly json?: string;
  readonly text?: string;
  readonly input?: readonly [name: string, file: string][];
  readonly contentType?: string;
}

/** Builds the request from whichever one source the user gave. */
export async function requestBody(file: string | undefined, options: BodyOptions): Promise<EncodedBody> {
  const { json, text, input } = options;
  assertOneSource(file, options);
  if (input) return namedInputs(input);
  const body = file === undefined ? Buffer.from(json ?? text ?? '') : await readInput(file);
  const contentType =
    options.contentType ??
    (file !== undefined ? typeOf(file, body) : json === undefined ? 'text/plain' : 'application/json');
  return { body, contentType };
}

export function assertOneSource(file: string | undefined, { json, text, input }: BodyOptions): void {
  if ([file, json, text, input].filter((source) => source !== undefined).length !== 1) {
    throw new ServingError('USAGE', 'give exactly one of FILE, --json, --text and --input');
  }
}

function typeOf(file: string, content: Buffer): string {
  const type = contentTypeOfFile(file, content);
  if (type) return type;
  throw new ServingError(
    'USAGE',
    `${file} is not JSON, .npy, text or a known format of image or audio; say what it is with --content-type`,
  );
}

/** A KServe v2 request with binary tensors. A file that is not an array is one row of one BYTES element. */
async function namedInputs(inputs: NonNullable<BodyOptions['input']>): Promise<EncodedBody> {
  const tensors = await Promise.all(
    inputs.map(async ([name, file]): Promise<RawTensor> => {
      const content = await readInput(file);
      return isNpy(content)
        ? readNpy(name, content)
        : { name, datatype: 'BYTES', shape: [1, 1], bytes: toBytes([content]) };
    }),
  );
  const heads = tensors.map(({ bytes, ...head }) => ({ ...head, parameters: { binary_data_size: bytes.length } }));
  const json = Buffer.from(JSON.stringify({ inputs: heads, parameters: { binary_data_output: true } }));
  return {
    contentType: binaryContentType(json.length),
    body: Buffer.concat([json, ...tensors.map(({ bytes }) => bytes)]),
  };
}

/** Renders a response as text for the terminal. Binary tensors are shown as JSON. */
export function printable({ body, contentType }: EncodedBody): string {
  const jsonSize = jsonSizeOf(contentType, body.length);
  try {
    if (jsonSize === undefined) return new TextDecoder('utf-8', { fatal: true }).decode(body);
    const { outputs, ...head } = JSON.parse(body.toString('utf8', 0, jsonSize));
    let offset = jsonSize;
    const written = outputs.map(
      ({ parameters, ...output }: RawTensor & { parameters?: { binary_data_size?: number } }) => {
        if (parameters?.binary_data_size === undefined) return JSON.stringify(output);
        const bytes = body.subarray(offset, offset + parameters.binary_data_size);
        offset += bytes.length;
        return `${JSON.stringify(output).slice(0, -1)},"data":[${writeJsonData(widenHalves({ ...output, bytes }))}]}`;
      },
    );
    return `${JSON.stringify(head).slice(0, -1)},"outputs":[${written}]}`;
  } catch (cause) {
    throw new ServingError(
      'USAGE',
      `the response is ${body.length} bytes that cannot be shown as text; save it with --output FILE`,
      { cause },
    );
  }
}
