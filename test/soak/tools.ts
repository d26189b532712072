import { readdirSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { descendantsOf } from '../support/processes';
import { Reply, type Server } from '../support/server';

export const SEED = Number(process.env.SOAK_SEED ?? 1);

/** This is far beyond any deadline of these servers, so only a lost request reaches it. */
const LOST_AFTER_MS = 90_000;

const agent = new Agent({ keepAlive: true });

/**
 * Sends a request with less overhead than `fetch`, which would take most of two cores. A duplicate response on a
 * connection fails that connection's next request.
 */
export function post(url: string, body: Buffer | string, headers: Record<string, string> = {}): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: 'POST', agent, headers, timeout: LOST_AFTER_MS }, (response) => {
      const replyHeaders = new Headers({ 'content-type': response.headers['content-type'] ?? '' });
      buffer(response).then((bytes) => resolve(new Reply(response.statusCode, replyHeaders, bytes)), reject);
    });
    sent.on('timeout', () => sent.destroy(new Error('the request was lost')));
    sent.on('error', reject).end(body);
  });
}

/** Runs `work` for each number below `count`, with `atOnce` calls in flight. */
export async function spread(count: number, atOnce: number, work: (index: number) => Promise<unknown>) {
  let next = 0;
  const loop = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, loop));
}

/** Returns a seeded generator of whole numbers below a bound. */
export function randomSource(seed = SEED) {
  let state = seed;
  const below = (bound: number) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  return { below, pick: <T>(items: readonly T[]) => items[below(items.length)] };
}

export function tally() {
  const counts: Record<string, number> = {};
  const add = (key: string | number) => {
    counts[key] = (counts[key] ?? 0) + 1;
  };
  return { counts, add };
}

/**
 * Counts the server's processes, descriptors and memory. Memory is the proportional set size, so shared pages count
 * once.
 */
export function footprint({ child }: Server) {
  const pids = [child.pid, ...descendantsOf(child.pid)];
  const sum = (measure: (pid: number) => number) => pids.reduce((total, pid) => total + measure(pid), 0);
  const kilobytes = (pid: number) =>
    Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1] ?? 0);
  return {
    processes: pids.length,
    descriptors: sum((pid) => readdirSync(`/proc/${pid}/fd`).length),
    megabytes: Math.round(sum(kilobytes) / 1024),
  };
}

export function percentiles(times: number[]) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number) => Math.round(sorted[Math.floor(share * (sorted.length - 1))]);
  return { count: sorted.length, p50: at(0.5), p99: at(0.99), slowest: at(1) };
}

export function report(title: string, metrics: object) {
  process.stdout.write(`\n${title}: ${JSON.stringify(metrics)}\n`);
}
