import { EventStreamCodec } from '@smithy/core/event-streams';
import { messageOf } from '../../core/base/errors';

const codec = new EventStreamCodec(
  (bytes) => (typeof bytes === 'string' ? bytes : Buffer.from(bytes).toString()),
  (text) => Buffer.from(text),
);

function encode(headers: Record<string, string>, body: Uint8Array): Uint8Array {
  const typed = Object.entries(headers).map(([name, value]) => [name, { type: 'string', value }]);
  return codec.encode({ headers: Object.fromEntries(typed), body });
}

/** Turns a container's response into the events of InvokeEndpointWithResponseStream. `limit` aborts at the timeout. */
export async function* payloadEvents(response: AsyncIterable<Buffer>, limit: AbortSignal): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of response) {
      yield encode(
        { ':message-type': 'event', ':event-type': 'PayloadPart', ':content-type': 'application/octet-stream' },
        chunk,
      );
    }
  } catch (error) {
    const failure = limit.aborted
      ? {
          ErrorCode: 'ModelInvocationTimeExceeded',
          Message: 'The model did not finish its response within the time limit.',
        }
      : { ErrorCode: 'StreamBroken', Message: `The connection to the container broke: ${messageOf(error)}` };
    const headers = {
      ':message-type': 'exception',
      ':exception-type': 'ModelStreamError',
      ':content-type': 'application/json',
    };
    yield encode(headers, Buffer.from(JSON.stringify(failure)));
  }
}
