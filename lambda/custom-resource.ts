import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/base/errors';
import { compareText } from '../core/base/text';

/** CloudFormation refuses a larger response, and then waits for another. */
const MAX_RESPONSE_BYTES = 4096;
const RESPONSE_ATTEMPTS = 5;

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
 * Runs a resource's work when it is created or updated, and reports the result. Its physical id is a hash of the last
 * properties that succeeded, which is how the update that rolls a failure back is recognised. That update succeeds
 * without running the work, because a failed rollback would leave the stack stuck.
 */
export async function runOnChange(event: ResourceEvent, work: () => Promise<void>): Promise<void> {
  const properties = Object.entries(event.ResourceProperties).sort(([a], [b]) => compareText(a, b));
  const id = createHash('sha256').update(JSON.stringify(properties)).digest('hex').slice(0, 32);
  if (event.RequestType === 'Delete' || event.PhysicalResourceId === id)
    return respond(event, event.PhysicalResourceId ?? id);
  return perform(event, id, work);
}

/**
 * Runs a resource's work only when it is deleted. An update that changes `id` makes CloudFormation delete the old one.
 */
export function runOnDelete(event: ResourceEvent, id: string, work: () => Promise<void>): Promise<void> {
  return event.RequestType === 'Delete' ? perform(event, event.PhysicalResourceId ?? id, work) : respond(event, id);
}

async function perform(event: ResourceEvent, id: string, work: () => Promise<void>): Promise<void> {
  const failure = await work().then(() => undefined, messageOf);
  if (failure === undefined) return respond(event, id);
  console.error(failure);
  return respond(event, event.PhysicalResourceId ?? id, failure);
}

async function respond(event: ResourceEvent, PhysicalResourceId: string, failure?: string): Promise<void> {
  const { StackId, RequestId, LogicalResourceId } = event;
  const Status = failure === undefined ? 'SUCCESS' : 'FAILED';
  const bodyWith = (Reason?: string) =>
    JSON.stringify({ Status, Reason, PhysicalResourceId, StackId, RequestId, LogicalResourceId });
  // The CDK's CLI hides any failure whose reason has this spelling, taking it for the result of another failure.
  let reason = failure?.replace(/cancelled/gi, 'canceled');
  while (reason && Buffer.byteLength(bodyWith(reason)) > MAX_RESPONSE_BYTES)
    reason = `${reason.slice(0, Math.floor(reason.length * 0.9)).replace(/[\ud800-\udbff]$/, '')}...`;

  for (let attempt = 1; ; attempt++) {
    // The body is sent as bytes, because fetch gives a string a content type, which the presigned URL does not allow.
    const request = { method: 'PUT', body: Buffer.from(bodyWith(reason)), signal: AbortSignal.timeout(5000) };
    try {
      const { ok, status } = await fetch(event.ResponseURL, request);
      if (ok) return;
      throw new Error(`status ${status}`);
    } catch (error) {
      if (attempt === RESPONSE_ATTEMPTS)
        throw new Error(`cannot respond to CloudFormation: ${messageOf(error)}`, { cause: error });
    }
    await sleep(attempt * 200);
  }
}
