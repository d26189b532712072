// Measures what each of the runtime's low-level optimisations gains, against a copy of the built server without it.
// The copy is patched as text, so that the product needs no switch that only a benchmark would use.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUNDLE, newFolder, writeFiles } from './files';
import { assertSameAnswers, median, runLoad } from './load';
import { tensor } from './models';
import { formatNumber, heading, row } from './report';
import { echoRequest } from './requests';
import { type Server, startOurs } from './servers';
import { type Options, WARM_UP_SECONDS } from './throughput';
import { WORKLOADS, type Workload } from './workloads';

type Load = Pick<Workload, 'title' | 'connections' | 'requests' | 'write'>;

interface Optimisation {
  readonly title: string;
  readonly load: Load;
  /** The edits to the built code that remove it, as pairs of the old text and the new. */
  readonly edits: readonly (readonly [string, string])[];
}

const named = (name: string) => WORKLOADS.find((workload) => workload.name === name) as Workload;

/** V8 caches the text of recent numbers, so with a short output, repeating one request would measure only that cache. */
const FLOATS_AS_JSON: Load = {
  title: '100,000 floats returned as JSON',
  connections: 8,
  requests: [echoRequest(100_000)],
  write: (folder) =>
    writeFiles(folder, {
      'm/config.pbtxt': `backend: "identity" ${tensor('input', 'INPUT0', 'FP32', [-1, -1])} ${tensor('output', 'OUTPUT0', 'FP32', [-1, -1])}`,
    }),
};

const OPTIMISATIONS: readonly Optimisation[] = [
  { title: 'Direct HTTP reader', load: named('tiny'), edits: [['this.interceptConnections(services);', ';']] },
  {
    title: 'Body pool',
    load: named('binary'),
    edits: [
      ['POOL_LIMITS = { minBytes: 2 ** 16', 'POOL_LIMITS = { minBytes: Infinity'],
      ['byteLength) freeNow(', 'byteLength) void ('],
    ],
  },
  { title: 'Float writer', load: FLOATS_AS_JSON, edits: [['return floatsAsText(data);', 'return data.join(",");']] },
  { title: 'Helper threads free each body', load: named('json'), edits: [['(call)) freeNow(', '(call)) void (']] },
  { title: "Helper threads' heap limit", load: FLOATS_AS_JSON, edits: [['maxYoungGenerationSizeMb: 6', '']] },
];

function bundleWithout({ title, edits }: Optimisation): string {
  return newFolder((folder) => {
    cpSync(BUNDLE, folder, { recursive: true });
    const files = ['smserve.js', 'thread.js'].map((name) => join(folder, name));
    for (const [from, to] of edits) {
      const affected = files.filter((file) => readFileSync(file, 'utf8').includes(from));
      if (affected.length === 0) throw new Error(`the built server has no '${from}'; update the edits of '${title}'`);
      for (const file of affected) writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
    }
  });
}

/** Runs one load on the built server and on another build, in interleaved rounds, and returns the cells of a row. */
export async function compareBuilds(
  load: Load,
  other: string,
  { rounds, seconds }: Pick<Options, 'rounds' | 'seconds'>,
): Promise<string[]> {
  const servers: Server[] = [];
  const rateOf = async (server: Server, duration: number) =>
    (await runLoad(server, load.requests, load.connections, duration)).perSecond;
  try {
    for (const bundle of [BUNDLE, other]) servers.push(await startOurs(newFolder(load.write), {}, bundle));
    const [ours, theirs] = servers as [Server, Server];
    await assertSameAnswers(ours, theirs, load.requests, 'the other build');
    for (const server of servers) await rateOf(server, WARM_UP_SECONDS);
    const ratios: number[] = [];
    for (let round = 0; round < rounds; round++)
      ratios.push((await rateOf(ours, seconds)) / (await rateOf(theirs, seconds)));
    const range = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
    return [median(ratios).toFixed(2), range, ...servers.map(({ megabytes }) => formatNumber(megabytes))];
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export async function showOptimisations(options: Options): Promise<void> {
  console.log(
    heading('Optimisation', 'Workload', 'Throughput with it, over without', 'Range', 'MB with', 'MB without'),
  );
  for (const each of OPTIMISATIONS)
    console.log(row(each.title, each.load.title, ...(await compareBuilds(each.load, bundleWithout(each), options))));
}
