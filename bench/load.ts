// Sends requests to a server: a single one to check its response, or sustained load through wrk.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { newFolder, writeFiles } from './files';
import type { Request } from './requests';
import type { Server } from './servers';

export interface LoadMetrics {
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  /** The CPU time of all of the server's processes, in microseconds per request. */
  readonly cpu: number;
  readonly frontCpu: number;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[sorted.length >> 1] ?? Number.NaN) + (sorted[(sorted.length - 1) >> 1] ?? Number.NaN)) / 2;
}

/**
 * Sends one request and returns the numbers in its response, which may be KServe JSON, binary FP32 or a handler's text.
 */
export async function outputsOf(server: Server, { body, headers }: Request, path = server.path): Promise<number[]> {
  const send = () => fetch(server.origin + path, { method: 'POST', body, headers });
  // gunicorn closes an idle connection after 2 s, which may be just as it is used again.
  const response = await send().catch(send);
  const bytes = Buffer.from(await response.arrayBuffer());
  if (!response.ok) throw new Error(`${path} returned ${response.status}: ${bytes}`);
  const sizes = `${response.headers.get('inference-header-content-length') ?? response.headers.get('content-type')}`;
  const jsonSize = /(?:^|size=)(\d+)$/.exec(sizes)?.[1];
  if (jsonSize) return [...new Float32Array(new Uint8Array(bytes.subarray(Number(jsonSize))).buffer)];
  const text = String(bytes);
  if (!text.includes('"outputs"')) return (text.match(/-?\d[\d.e+-]*/g) ?? []).map(Number);
  const outputs: { name: string; data: number[] }[] = JSON.parse(text).outputs;
  return outputs.sort((a, b) => (a.name < b.name ? -1 : 1)).flatMap(({ data }) => data);
}

export function assertClose(
  ours: readonly number[],
  theirs: readonly number[],
  serverName: string,
  tolerance = 1e-3,
): void {
  const isClose = (value: number, index: number) =>
    Math.abs(value - (theirs[index] ?? Number.NaN)) <= tolerance * Math.max(1, Math.abs(value));
  if (ours.length === 0 || ours.length !== theirs.length || !ours.every(isClose))
    throw new Error(`${serverName} returns ${theirs.slice(0, 4)}, and smserve returns ${ours.slice(0, 4)}`);
}

/** smserve gets the requests all at once, so that its batching is checked too. */
export async function assertSameAnswers(
  ours: Server,
  other: Server,
  requests: readonly Request[],
  otherName: string,
  tolerance?: number,
): Promise<void> {
  const answers = await Promise.all(requests.map((request) => outputsOf(ours, request)));
  for (const [index, request] of requests.entries())
    assertClose(answers[index] ?? [], await outputsOf(other, request), otherName, tolerance);
}

/** Returns wrk's script. A function for the next request copies it each time, so a lone request does without one. */
function scriptFor(requests: readonly Request[]): string {
  const entries = requests.map(({ headers }, index) => {
    const fields = Object.entries(headers).map(([name, value]) => `["${name}"] = "${value}"`);
    return `{ { ${fields.join(', ')} }, read("${index}") }`;
  });
  const inTurn = `local turn, texts = 0, {}
function init() for index, each in ipairs(all) do texts[index] = wrk.format(nil, nil, each[1], each[2]) end end
function request() turn = turn % #texts + 1; return texts[turn] end`;
  return `local function read(name)
  local file = io.open(name, "rb")
  local body = file:read("*a")
  file:close()
  return body
end
local all = { ${entries.join(', ')} }
wrk.method, wrk.body = "POST", all[1][2]
for name, value in pairs(all[1][1]) do wrk.headers[name] = value end
${requests.length > 1 ? inTurn : ''}
function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration, errors, latency:percentile(50), latency:percentile(99)))
end`;
}

export async function runLoad(
  server: Server,
  requests: readonly Request[],
  connections: number,
  seconds: number,
): Promise<LoadMetrics> {
  const bodies = Object.fromEntries(requests.map(({ body }, index) => [index, body]));
  const cwd = newFolder((folder) => writeFiles(folder, { ...bodies, 'send.lua': scriptFor(requests) }));
  const before = server.cpuMicroseconds;
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '30s', '-s', join(cwd, 'send.lua')];
  const { stdout } = await promisify(execFile)('wrk', [...flags, server.origin + server.path], { cwd });
  const after = server.cpuMicroseconds;
  // This request queues behind those that wrk left in flight, so that they do not disturb the next server's round.
  await outputsOf(server, requests[0] as Request);
  const [count, microseconds, errors, p50, p99] = JSON.parse(stdout.trim().split('\n').at(-1) ?? '');
  if (errors > 0) throw new Error(`${errors} of ${count} requests to ${server.origin} failed`);
  return {
    perSecond: (count * 1e6) / microseconds,
    p50Ms: p50 / 1000,
    p99Ms: p99 / 1000,
    cpu: (after.all - before.all) / count,
    frontCpu: (after.front - before.front) / count,
  };
}
