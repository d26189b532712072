// A handler takes the request as it came and writes its own answer. Both travel as one tensor, with headers as parameters.
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { BODY_TENSOR } from '../../core/archive/handler-model';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import { withCause } from '../base/errors';
import { infer, type Model, type Trace } from '../model/model';
import { asPlainUtf8 } from '../protocol/charset';
import type { Exchange } from './exchange';

/** These describe one connection, so they are passed on in neither direction. */
const HOP_HEADERS = ['connection', 'content-length', 'keep-alive', 'transfer-encoding'];

export interface HandlerCall {
  readonly http: Exchange;
  readonly body: Buffer;
  readonly model: Model;
  readonly trace: Trace;
}

/** `archiveName` is the platform's name for the archive, on a multi-model endpoint. */
export async function answerHandler({ http, model, trace, ...call }: HandlerCall, archiveName?: string): Promise<void> {
  const { body, contentType } = asPlainUtf8(call.body, http.headers.get('content-type'));
  // The body has been decompressed.
  const headers = {
    ...Object.fromEntries(http.headers),
    'content-type': contentType,
    'content-encoding': undefined,
    ':archive': archiveName,
  };
  const passed = Object.entries(headers).filter(([name, value]) => value !== undefined && !HOP_HEADERS.includes(name));
  const request = {
    tensors: [{ name: BODY_TENSOR, datatype: 'UINT8', shape: [1, body.length], bytes: body } as const],
    outputs: [],
    parameters: Object.fromEntries(passed.map(([name, value]) => [name, String(value)])),
  };
  const { tensors, parameters = {} } = await infer(model, request, trace);
  const { ':status': status = 200, ...answered } = parameters;

  const kept = Object.entries(answered).filter(([name]) => !HOP_HEADERS.includes(name.toLowerCase()));
  const sent = kept.map(([name, value]) => [name.toLowerCase(), checkedHeader(name, String(value))] as const);
  if (!/^[2-5]\d\d$/.test(String(status)))
    throw new ServingError('OUTPUT_INVALID', `the handler set the status ${status}; use one from 200 to 599`);
  // To the platform, 404 means that the archive is not loaded, and it would load it and try again.
  const code = status === 404 && archiveName !== undefined ? 400 : Number(status);
  const all = new Map([['content-type', 'application/octet-stream'], ...sent]);
  http.send(code, [...all].flat(), tensors[0]?.bytes ?? Buffer.alloc(0));
}

function checkedHeader(name: string, value: string): string {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    return value;
  } catch (error) {
    throw withCause(
      new ServingError(
        'OUTPUT_INVALID',
        `the handler set the header ${quote(name)} to ${quote(value)}, which HTTP cannot carry; use printable ASCII`,
      ),
      error,
    );
  }
}
