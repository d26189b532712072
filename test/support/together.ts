import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Reply, Server } from './server';

/** The sum of a model's samples of one metric. */
const metricOf = (server: Server, name: string, model: string) =>
  server.metric(`nv_inference_${name}{model="${model}"`);

/**
 * Makes requests wait in a model's queue together, by stopping its only worker until all have arrived. It returns the
 * replies, and the number of batches that they took.
 */
export async function sendTogether(server: Server, model: string, sends: (() => Promise<Reply>)[]) {
  const [pid] = server.loaded(model).pids;
  const before = await metricOf(server, 'exec_count', model);
  process.kill(pid, 'SIGSTOP');
  const first = sends[0]();
  // The first request must have gone to the worker alone, or fewer of the others would be seen waiting.
  await sleep(200);
  const replies = Promise.all([first, ...sends.slice(1).map((send) => send())]);
  try {
    await expect
      .poll(() => metricOf(server, 'pending_request_count', model), { timeout: 20_000 })
      .toBe(sends.length - 1);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  return { replies: await replies, batches: (await metricOf(server, 'exec_count', model)) - before };
}
