// A handler is user code that reads the raw request and writes its own response. Each body travels to or from the
// worker as one tensor, with the headers as parameters. A request with the parameter `:streams` may get its body in
// several responses, of which all but the last have `:more`. Any other request gets exactly one.
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { BODY_TENSOR } from '../../core/model/description';
import type { Logger } from '../base/logger';
import type { Model, RequestContext } from '../model/model';
import { asPlainUtf8 } from '../protocol/charset';
import type { ModelRequest, ModelResponse } from '../tensors/inference';
import type { ChunkedResponse } from './chunked-response';
import { type Exchange, forbidsBody } from './exchange';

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
  { http, body, model, context }: HandlerCall,
  log: Logger,
  archiveName?: string,
): Promise<void> {
  let last: ModelResponse = { tensors: [] };
  let chunks: ChunkedResponse | undefined;
  try {
    await model.run(requestOf(http, body, archiveName), context, (response) => {
      last = response;
      if (!chunks && response.parameters?.[':more']) {
        const { status, headers } = headOf(response, archiveName);
        if (forbidsBody(status))
          throw new ServingError(
            'OUTPUT_INVALID',
            `the handler streams with the status ${status}, which has no body; use 200`,
          );
        chunks = http.sendInChunks(status, headers);
      }
      chunks?.write(bodyOf(response));
    });
  } catch (cause) {
    if (!chunks) throw cause;
    // The status has been sent, so the log is the only place for the reason.
    const { code, message } = ServingError.from(cause);
    const level = code === 'QUEUE_REFUSED' ? 'warn' : 'error';
    if (code !== 'CANCELLED') log[level]({ event: 'broken', code }, `a response stream broke off: ${message}`);
    chunks.abort();
    return;
  }
  if (chunks) chunks.end();
  else {
    const { status, headers } = headOf(last, archiveName);
    http.send(status, headers, bodyOf(last));
  }
}

function requestOf(http: Exchange, sent: Buffer, archiveName: string | undefined): ModelRequest {
  const { body, contentType } = asPlainUtf8(sent, http.headers.get('content-type'));
  const parameters: Record<string, string> = {};
  // Content-Encoding is dropped because the body has already been decompressed.
  for (const [name, value] of http.headers)
    if (name !== 'content-encoding' && !HOP_BY_HOP_HEADERS.includes(name)) parameters[name] = value;
  if (contentType !== undefined) parameters['content-type'] = contentType;
  if (archiveName !== undefined) parameters[':archive'] = archiveName;
  parameters[':streams'] = 'true';
  return {
    tensors: [{ name: BODY_TENSOR, datatype: 'UINT8', shape: [1, body.length], bytes: body }],
    outputs: [],
    parameters,
  };
}

function headOf({ parameters = {} }: ModelResponse, archiveName?: string): { status: number; headers: string[] } {
  const status = parameters[':status'] ?? 200;
  const sent = new Map([['content-type', 'application/octet-stream']]);
  for (const [name, value] of Object.entries(parameters))
    if (name !== ':status' && name !== ':more' && !HOP_BY_HOP_HEADERS.includes(name.toLowerCase()))
      sent.set(name.toLowerCase(), checkedHeader(name, String(value)));
  if (!/^[2-5]\d\d$/.test(String(status)))
    throw new ServingError('OUTPUT_INVALID', `the handler set the status ${status}; use one from 200 to 599`);
  const headers: string[] = [];
  for (const [name, value] of sent) headers.push(name, value);
  // SageMaker takes a 404 to mean that the archive is not loaded, and would reload it and retry.
  return { status: status === 404 && archiveName !== undefined ? 400 : Number(status), headers };
}

function bodyOf({ tensors }: ModelResponse): Buffer {
  return tensors[0]?.bytes ?? Buffer.alloc(0);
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
