import type { ResponseStream } from '@aws-sdk/client-sagemaker-runtime';
import { ServingError } from '../../core/base/errors';
import { containerMessage } from './explain';

/** An error's message is shortened by the server, so its event fits in this much of the stream's end. */
const TAIL_BYTES = 2 ** 16;

const ERROR_EVENT = /(?:^|\n)data: (\{"error":".*","code":"[A-Z_]+"\})\n\n$/;

/** Prints a response as it arrives. A model that fails after its first event can say so only in its last. */
export async function printStream(events: AsyncIterable<ResponseStream> | readonly ResponseStream[]): Promise<void> {
  let tail = Buffer.alloc(0);
  for await (const { PayloadPart } of events) {
    const bytes = PayloadPart?.Bytes ?? new Uint8Array();
    process.stdout.write(bytes);
    tail = Buffer.concat([tail, bytes]).subarray(-TAIL_BYTES);
  }
  if (process.stdout.isTTY && !tail.toString().endsWith('\n')) console.log();
  assertStreamEndedWell(tail);
}

export function assertStreamEndedWell(body: Buffer): void {
  const [, failure] = ERROR_EVENT.exec(body.subarray(-TAIL_BYTES).toString()) ?? [];
  if (failure) throw new ServingError('USAGE', `the response ended with an error: ${containerMessage(failure)}`);
}
