// Measures what each of the runtime's low-level optimisations gains, against a copy of the built server without it.
// Unless a setting turns it off, the copy is patched as text, so that
// the product needs no switch that only a benchmark would use.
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

type Load = Pick<Workload, 'title' | 'connections' | 'requests' | 'write' | 'pipeline'>;

interface Optimisation {
  readonly title: string;
  readonly load: Load;
  /** The edits to the built code that remove it, as pairs of the old text and the new. */
  readonly edits?: readonly (readonly [string, string])[];
  /** The settings that turn it off, where the product has them. */
  readonly env?: NodeJS.ProcessEnv;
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
  { title: 'Shared memory', load: named('handoff'), env: { SMSERVE_SHARED_MEMORY_MB: '0' } },
  { title: 'Padding, and groups for built-in steps', load: named('text'), env: { SMSERVE_JOIN_REQUESTS: 'false' } },
  {
    title: 'Direct HTTP reader',
    load: named('tiny'),
    edits: [['if(this.services)this.serveDirectly(', 'if(false)this.serveDirectly(']],
  },
  {
    title: 'Body pool',
    load: named('binary'),
    edits: [
      ['minBytes:2**16', 'minBytes:1/0'],
      ['byteLength)freeNow(', 'byteLength)void('],
    ],
  },
  { title: 'Float writer', load: FLOATS_AS_JSON, edits: [['return floatsAsText(data)', 'return data.join(",")']] },
  {
    title: 'Large JSON and its tensors are freed at once',
    load: named('json'),
    edits: [
      ['(call))freeNow(', '(call))void('],
      ['hasUnreadBytes)freeInputs(', 'hasUnreadBytes)void('],
    ],
  },
];

function bundleWithout({ title, edits = [] }: Optimisation): string {
  return newFolder((folder) => {
    cpSync(BUNDLE, folder, { recursive: true });
    const files = ['smserve.js', 'thread.js'].map((name) => join(folder, name));
    for (const [from, to] of edits) {
      // The bundler may have broken a line between any two tokens.
      const pattern = new RegExp(
        [...from]
          .map((letter) => letter.replace(/\W/, '\\$&'))
          .join('\\n?')
          .replace(/\\ /g, '\\s'),
      );
      const affected = files.filter((file) => pattern.test(readFileSync(file, 'utf8')));
      if (affected.length === 0) throw new Error(`the built server has no '${from}'; update the edits of '${title}'`);
      for (const file of affected) writeFileSync(file, readFileSync(file, 'utf8').replace(pattern, to));
    }
  });
}

/** Runs a load with an optimisation and without it, in interleaved rounds, and returns the cells of a row. */
async function measure(optimisation: Optimisation, { rounds, seconds }: Options): Promise<string[]> {
  const { load, env } = optimisation;
  const folder = (await load.pipeline?.()) ?? newFolder(load.write);
  const servers: Server[] = [];
  const rateOf = async (server: Server, duration: number) =>
    (await runLoad(server, load.requests, load.connections, duration)).perSecond;
  try {
    servers.push(await startOurs(folder));
    servers.push(await startOurs(folder, env, bundleWithout(optimisation)));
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
  for (const each of OPTIMISATIONS) console.log(row(each.title, each.load.title, ...(await measure(each, options))));
}
