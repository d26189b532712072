// Reads an InvokeEndpointAsync call, by the rules of SageMaker's API model.
import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { CUSTOM_ATTRIBUTES_HEADER, INFERENCE_ID_HEADER } from '../../core/base/platform';
import { quote } from '../../core/base/text';
import { PlatformError } from '../local/platform-error';
import { readWithinLimit } from '../local/read-body';
import {
  ASYNC_INLINE_BYTES,
  ASYNC_TIMEOUT_SECONDS,
  ASYNC_TTL_SECONDS,
  PLATFORM_HEADER_CHARACTERS,
} from '../shared/limits';

export interface AsyncRequest {
  readonly inferenceId: string;
  /** The body itself, or its address in S3. */
  readonly input: Buffer | string;
  /** The headers that the container gets. */
  readonly headers: Readonly<Record<string, string>>;
  readonly outputFolder?: string;
  readonly filename?: string;
  readonly ttlSeconds: number;
  readonly timeoutSeconds: number;
}

const ASCII = [PLATFORM_HEADER_CHARACTERS, /^\p{ASCII}*$/u, 'ASCII'] as const;

/** Each text header by the end of its name, with its greatest length, its pattern and what that allows. */
const TEXTS = {
  'Content-Type': ASCII,
  Accept: ASCII,
  'Custom-Attributes': ASCII,
  'Inference-Id': [64, /^[!-~][ -~]*$/, 'printable ASCII, and not empty'],
  InputLocation: [PLATFORM_HEADER_CHARACTERS, /^(https|s3):\/\/[^/]+/, 'an address such as s3://BUCKET/KEY'],
  S3OutputPathExtension: [512, /^[\w!.*'()/-]+$/, "a relative path of letters, digits and !_.*'()/-"],
  Filename: [
    32,
    /^(?!.*\..*\.)[a-zA-Z\d][\w.-]*$/,
    'letters, digits, _, - and one dot at most, and start with a letter or a digit',
  ],
} as const;

export async function readAsyncRequest(request: IncomingMessage): Promise<AsyncRequest> {
  const body = await readWithinLimit(request, ASYNC_INLINE_BYTES, (size) =>
    PlatformError.validation(
      `The Body is ${size} bytes, and SageMaker allows ${ASYNC_INLINE_BYTES} inline. Upload it to S3, and give its InputLocation.`,
    ),
  );
  const text = (name: keyof typeof TEXTS) => textOf(request.headers, name);
  const location = text('InputLocation');
  if ((location === undefined) === (body.length === 0))
    throw PlatformError.validation(
      `Give exactly one of InputLocation and Body; the call has ${location ? 'both' : 'neither'}.`,
    );
  const inferenceId = text('Inference-Id') ?? randomUUID();
  const passed = {
    'content-type': text('Content-Type'),
    accept: text('Accept'),
    [CUSTOM_ATTRIBUTES_HEADER]: text('Custom-Attributes'),
    [INFERENCE_ID_HEADER]: inferenceId,
  };
  return {
    inferenceId,
    input: location ?? body,
    headers: Object.fromEntries(Object.entries(passed).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    outputFolder: text('S3OutputPathExtension'),
    filename: text('Filename'),
    ttlSeconds: secondsOf(request.headers, 'RequestTTLSeconds', ASYNC_TTL_SECONDS),
    timeoutSeconds: secondsOf(request.headers, 'InvocationTimeoutSeconds', ASYNC_TIMEOUT_SECONDS),
  };
}

function headerOf(headers: IncomingHttpHeaders, name: string): string | undefined {
  return headers[`x-amzn-sagemaker-${name.toLowerCase()}`] as string | undefined;
}

function textOf(headers: IncomingHttpHeaders, name: keyof typeof TEXTS): string | undefined {
  const value = headerOf(headers, name);
  const [most, pattern, allowed] = TEXTS[name];
  const parameter = name.replace('-', '');
  if (value === undefined) return undefined;
  if (value.length > most)
    throw PlatformError.validation(`${parameter} has ${value.length} characters, and SageMaker allows ${most}.`);
  if (!pattern.test(value)) throw PlatformError.validation(`${parameter} is ${quote(value)}, and must be ${allowed}.`);
  return value;
}

function secondsOf(
  headers: IncomingHttpHeaders,
  name: string,
  { least, most, usual }: typeof ASYNC_TTL_SECONDS,
): number {
  const value = headerOf(headers, name) ?? String(usual);
  if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
  throw PlatformError.validation(`${name} is ${quote(value)}, and must be a whole number from ${least} to ${most}.`);
}
