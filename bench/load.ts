// Sends requests to a server: a single one to check its response, or sustained load through wrk.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { newFolder, writeFiles } from './files';
import type { Server } from './servers';
import type { Request } from './workloads';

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
 * Sends one request and returns the numbers in its response, which may be KServe JSON, binary FP32 or a handler's JSON.
 */
export async function outputsOf(server: Server, { body, headers }: Request, path = server.path): Promise<number[]> {
  const response = await fetch(server.origin + path, { method: 'POST', body, headers });
  const bytes = Buffer.from(await response.arrayBuffer());
  if (!response.ok) throw new Error(`${path} returned ${response.status}: ${bytes}`);
  const sizes = `${response.headers.get('inference-header-content-length') ?? response.headers.get('content-type')}`;
  const jsonSize = /(?:^|size=)(\d+)$/.exec(sizes)?.[1];
  if (jsonSize) return [...new Float32Array(new Uint8Array(bytes.subarray(Number(jsonSize))).buffer)];
  const json = JSON.parse(String(bytes));
  if (!json.outputs) return json.map(({ score }: { score: number }) => score);
  const outputs: { name: string; data: number[] }[] = json.outputs;
  return outputs.sort((a, b) => (a.name < b.name ? -1 : 1)).flatMap(({ data }) => data);
}

export function assertClose(ours: readonly number[], theirs: readonly number[], serverName: string): void {
  const isClose = (value: number, index: number) =>
    Math.abs(value - (theirs[index] ?? Number.NaN)) <= 1e-3 * Math.max(1, Math.abs(value));
  if (ours.length === 0 || ours.length !== theirs.length || !ours.every(isClose))
    throw new Error(`${serverName} returns ${theirs.slice(0, 4)}, and smserve returns ${ours.slice(0, 4)}`);
}

export async function runLoad(
  server: Server,
  { body, headers }: Request,
  connections: number,
  seconds: number,
): Promise<LoadMetrics> {
  const script = `wrk.method, wrk.body = "POST", io.open("body", "rb"):read("*a")
${Object.entries(headers)
  .map(([name, value]) => `wrk.headers["${name}"] = "${value}"`)
  .join('\n')}
function done(all, latency)
  local errors = all.errors.status + all.errors.connect + all.errors.read + all.errors.write + all.errors.timeout
  print(string.format("[%d, %d, %d, %d, %d]", all.requests, all.duration, errors, latency:percentile(50), latency:percentile(99)))
end`;
  const cwd = newFolder((folder) => writeFiles(folder, { body, 'send.lua': script }));
  const before = server.cpuMicroseconds;
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '30s', '-s', join(cwd, 'send.lua')];
  const { stdout } = await promisify(execFile)('wrk', [...flags, server.origin + server.path], { cwd });
  const after = server.cpuMicroseconds;
  // This request queues behind those that wrk left in flight, so that they do not disturb the next server's round.
  await outputsOf(server, { body, headers });
  const [requests, microseconds, errors, p50, p99] = JSON.parse(stdout.trim().split('\n').at(-1) ?? '');
  if (errors > 0) throw new Error(`${errors} of ${requests} requests to ${server.origin} failed`);
  return {
    perSecond: (requests * 1e6) / microseconds,
    p50Ms: p50 / 1000,
    p99Ms: p99 / 1000,
    cpu: (after.all - before.all) / requests,
    frontCpu: (after.front - before.front) / requests,
  };
}
