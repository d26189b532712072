import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/base/errors';
import { compareText } from '../core/base/text';

/** CloudFormation refuses a larger reply, and then waits for another. */
const MOST_REPLY_BYTES = 4096;
const REPLY_ATTEMPTS = 5;

export interface ResourceEvent {
  readonly RequestType: 'Create' | 'Update' | 'Delete';
  readonly ResourceType: string;
  readonly ResponseURL: string;
  readonly StackId: string;
  readonly RequestId: string;
  readonly LogicalResourceId: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceProperties: object;
  readonly OldResourceProperties?: object;
}

/**
 * Runs a resource's work and reports how it went. The resource's id is a hash of the last properties that passed. So
 * the update that rolls a failure back is known by its id, and passes at once: its failure would wedge the stack.
 */
export async function answerCloudFormation(event: ResourceEvent, work: () => Promise<void>): Promise<void> {
  const properties = Object.entries(event.ResourceProperties).sort(([a], [b]) => compareText(a, b));
  const id = createHash('sha256').update(JSON.stringify(properties)).digest('hex').slice(0, 32);
  if (event.RequestType === 'Delete' || event.PhysicalResourceId === id)
    return reply(event, event.PhysicalResourceId ?? id);
  return perform(event, id, work);
}

/** For a resource whose only work is at its deletion. After an update that gives it a new `id`, the old one is deleted. */
export function answerOnDelete(event: ResourceEvent, id: string, work: () => Promise<void>): Promise<void> {
  return event.RequestType === 'Delete' ? perform(event, event.PhysicalResourceId ?? id, work) : reply(event, id);
}

async function perform(event: ResourceEvent, id: string, work: () => Promise<void>): Promise<void> {
  const failure = await work().then(() => undefined, messageOf);
  if (failure === undefined) return reply(event, id);
  console.error(failure);
  return reply(event, event.PhysicalResourceId ?? id, failure);
}

async function reply(event: ResourceEvent, PhysicalResourceId: string, failure?: string): Promise<void> {
  const { StackId, RequestId, LogicalResourceId } = event;
  const Status = failure === undefined ? 'SUCCESS' : 'FAILED';
  const bodyWith = (Reason?: string) =>
    JSON.stringify({ Status, Reason, PhysicalResourceId, StackId, RequestId, LogicalResourceId });
  // The CDK hides any failure that has this word in it, as one that another caused.
  let reason = failure?.replace(/cancelled/gi, 'canceled');
  while (reason && Buffer.byteLength(bodyWith(reason)) > MOST_REPLY_BYTES)
    reason = `${reason.slice(0, Math.floor(reason.length * 0.9)).replace(/[\ud800-\udbff]$/, '')}...`;

  for (let attempt = 1; ; attempt++) {
    // As bytes, since the address is signed for a request with no content type.
    const request = { method: 'PUT', body: Buffer.from(bodyWith(reason)), signal: AbortSignal.timeout(5000) };
    const problem = await fetch(event.ResponseURL, request).then(
      ({ ok, status }) => (ok ? undefined : `status ${status}`),
      messageOf,
    );
    if (problem === undefined) return;
    if (attempt === REPLY_ATTEMPTS) throw new Error(`cannot answer CloudFormation: ${problem}`);
    await sleep(attempt * 200);
  }
}
