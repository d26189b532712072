// A handler is user code that reads the raw request and writes its own response. Each body travels to or from the
// worker as one tensor, with the headers as parameters.
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { BODY_TENSOR } from '../../core/model/handler-model';
import { infer, type Model, type RequestContext } from '../model/model';
import { asPlainUtf8 } from '../protocol/charset';
import type { Exchange } from './exchange';

/** These headers describe a single connection, so they are forwarded in neither direction. */
const HOP_BY_HOP_HEADERS = ['connection', 'content-length', 'keep-alive', 'transfer-encoding'];

export interface HandlerCall {
  readonly http: Exchange;
  readonly body: Buffer;
  readonly model: Model;
  readonly context: RequestContext;
}

/** Runs a request through a handler. `archiveName` is SageMaker's name for the archive on a multi-model endpoint. */
export async function invokeHandler(
  { http, model, context, ...call }: HandlerCall,
  archiveName?: string,
): Promise<void> {
  const { body, contentType } = asPlainUtf8(call.body, http.headers.get('content-type'));
  // Content-Encoding is dropped because the body has already been decompressed.
  const headers = {
    ...Object.fromEntries(http.headers),
    'content-type': contentType,
    'content-encoding': undefined,
    ':archive': archiveName,
  };
  const forwarded = Object.entries(headers).filter(
    ([name, value]) => value !== undefined && !HOP_BY_HOP_HEADERS.includes(name),
  );
  const request = {
    tensors: [{ name: BODY_TENSOR, datatype: 'UINT8', shape: [1, body.length], bytes: body } as const],
    outputs: [],
    parameters: Object.fromEntries(forwarded.map(([name, value]) => [name, String(value)])),
  };
  const { tensors, parameters = {} } = await infer(model, request, context);
  const { ':status': status = 200, ...returnedHeaders } = parameters;

  const endToEnd = Object.entries(returnedHeaders).filter(([name]) => !HOP_BY_HOP_HEADERS.includes(name.toLowerCase()));
  const sent = endToEnd.map(([name, value]) => [name.toLowerCase(), checkedHeader(name, String(value))] as const);
  if (!/^[2-5]\d\d$/.test(String(status)))
    throw new ServingError('OUTPUT_INVALID', `the handler set the status ${status}; use one from 200 to 599`);
  // SageMaker takes a 404 to mean that the archive is not loaded, and would reload it and retry.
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
    throw new ServingError(
      'OUTPUT_INVALID',
      `the handler set the header ${quote(name)} to ${quote(value)}, which HTTP cannot carry; use printable ASCII`,
      { cause: error },
    );
  }
}
