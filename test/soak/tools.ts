import { readdirSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { descendantsOf } from '../support/processes';
import { Reply, type Server } from '../support/server';

export const SEED = Number(process.env.SOAK_SEED ?? 1);

/** Far beyond any deadline of these servers, so that only a lost request meets it. */
const LOST_AFTER_MS = 90_000;

const agent = new Agent({ keepAlive: true });

/** Lighter than `fetch`, which would take most of two cores. A second answer on a connection fails its next request. */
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

/** Runs `work` for each number below `count`, so many at a time. */
export async function spread(count: number, atOnce: number, work: (index: number) => Promise<unknown>) {
  let next = 0;
  const loop = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, loop));
}

/** Whole numbers below a bound, the same for each seed. */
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

/** What the server and all its processes hold. Memory is the proportional set size, so shared pages count once. */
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

export function report(title: string, figures: object) {
  process.stdout.write(`\n${title}: ${JSON.stringify(figures)}\n`);
}
