// A shadow variant cannot be invoked, and SageMaker discards its responses. So its smoke test sends marked requests to
// the endpoint, and reads from the variant's log what the server answered to their copies.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SHADOW_TEST_EVENT, SHADOW_TEST_PREFIX } from '../core/base/platform';
import type { SmokeRequest } from '../toolchain/deployment/smoke-plan';
import { type LogSource, logsClient, readRecentMessages } from '../toolchain/diagnosis/endpoint-logs';
import type { EndpointClient, Outcome } from './endpoint-client';
import { pauseMs } from './retries';

/** Of this many copies that are expected, SageMaker's sampling leaves at least one 99 times in 100. */
const EXPECTED_COPIES = 5;
const MAX_REPEATS = 500;
/** This allows for a minute of inference, and for the log's delay. */
const MAX_WAIT_MS = 120_000;
/** The container's clock stamps its log, and may be behind the function's. */
const CLOCK_SKEW_MS = 60_000;

export interface Shadow {
  readonly logs: LogSource;
  /** The share of requests that SageMaker copies to it. */
  readonly share: number;
  readonly deadline: number;
}

/** Returns what the shadow variant answered to a request. The outcome is unfinished if no copy showed in its log. */
export async function sendToShadow(client: EndpointClient, request: SmokeRequest, shadow: Shadow): Promise<Outcome> {
  const [inferenceId, startedAt] = [SHADOW_TEST_PREFIX + randomUUID(), Date.now()];
  const repeats = shadow.share < 1 ? Math.min(Math.ceil(EXPECTED_COPIES / shadow.share), MAX_REPEATS) : 1;
  for (let sent = 0; sent < repeats; sent++) {
    // The production variant may refuse a request that is meant for the shadow, and has a smoke test of its own.
    const outcome = await client.send(request, { inferenceId });
    if (outcome.kind === 'noResponse' || outcome.kind === 'unfinished') return outcome;
  }
  const [logs, until] = [logsClient(), Math.min(Date.now() + MAX_WAIT_MS, shadow.deadline)];
  try {
    for (let round = 1; Date.now() < until; round++) {
      await sleep(pauseMs(round));
      const messages = await readRecentMessages(logs, shadow.logs, startedAt - CLOCK_SKEW_MS);
      const outcome = messages.map((message) => outcomeIn(message, inferenceId)).find(Boolean);
      if (outcome) return outcome;
    }
    return { kind: 'unfinished', text: 'its log shows no copy of the request' };
  } finally {
    logs.destroy();
  }
}

function outcomeIn(message: string, inferenceId: string): Outcome | undefined {
  if (!message.includes(`"event":"${SHADOW_TEST_EVENT}","inferenceId":"${inferenceId}"`)) return undefined;
  const { status, response = '' } = JSON.parse(message) as { status: number; response?: string };
  return status < 400 ? { kind: 'success', text: '' } : { kind: 'modelError', status, text: response };
}
