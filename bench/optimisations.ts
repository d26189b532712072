// Measures what each of the runtime's low-level optimisations gains, against a copy of the built server without it.
// The copy is patched as text, so that the product needs no switch that only a benchmark would use.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUNDLE, newFolder, writeFiles } from './files';
import { assertClose, median, outputsOf, runLoad } from './load';
import { formatNumber, heading, row } from './report';
import { type Server, startOurs } from './servers';
import { type Options, WARM_UP_SECONDS } from './throughput';
import { echoRequest, WORKLOADS, type Workload } from './workloads';

type Load = Pick<Workload, 'title' | 'connections' | 'request' | 'write'>;

interface Optimisation {
  readonly title: string;
  readonly load: Load;
  /** The edits to the built code that remove it, as pairs of the old text and the new. */
  readonly edits: readonly (readonly [string, string])[];
}

const named = (name: string) => WORKLOADS.find((workload) => workload.name === name) as Workload;

const tensor = (kind: string, name: string) => `${kind} { name: "${name}" data_type: TYPE_FP32 dims: [-1, -1] }`;

const EMBEDDING: Load = {
  title: '768 floats returned as JSON',
  connections: 32,
  request: echoRequest(768),
  write: (folder) =>
    writeFiles(folder, { 'm/config.pbtxt': `backend: "identity" ${tensor('input', 'x')} ${tensor('output', 'y')}` }),
};

const OPTIMISATIONS: readonly Optimisation[] = [
  { title: 'Direct HTTP reader', load: named('tiny'), edits: [['this.interceptConnections(services);', ';']] },
  {
    title: 'Body pool',
    load: named('binary'),
    edits: [
      ['POOL_LIMITS = { minBytes: 2 ** 16', 'POOL_LIMITS = { minBytes: Infinity'],
      ['.transfer?.(0);', ';'],
    ],
  },
  { title: 'Float writer', load: EMBEDDING, edits: [['return floatsAsText(data);', 'return data.join(",");']] },
  {
    title: "V8 flag: the front process's young generation",
    load: named('tiny'),
    edits: [['"--semi-space-growth-factor=1"', '""']],
  },
  {
    title: "V8 flag: a Node worker's young generation",
    load: named('tiny'),
    edits: [['["--max-semi-space-size=4"]', '[]']],
  },
  {
    title: "V8 flag: a thread's young generation",
    load: named('json'),
    edits: [['maxYoungGenerationSizeMb: 6', '']],
  },
];

function bundleWithout({ title, edits }: Optimisation): string {
  return newFolder((folder) => {
    cpSync(BUNDLE, folder, { recursive: true });
    const file = join(folder, 'smserve.js');
    for (const [from, to] of edits) {
      const code = readFileSync(file, 'utf8');
      if (!code.includes(from)) throw new Error(`the built server has no '${from}'; update the edits of '${title}'`);
      writeFileSync(file, code.replace(from, to));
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
    (await runLoad(server, load.request, load.connections, duration)).perSecond;
  try {
    for (const bundle of [BUNDLE, other]) servers.push(await startOurs(newFolder(load.write), {}, bundle));
    const [ours, theirs] = servers as [Server, Server];
    assertClose(await outputsOf(ours, load.request), await outputsOf(theirs, load.request), 'the other build');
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
