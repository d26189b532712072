// Measures how much of a large instance the front's main thread can keep busy: alone, and with extra front processes.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { archiveFor, newFolder } from './files';
import { assertSameAnswers, type LoadMetrics, median, runLoad } from './load';
import { copyOf } from './models';
import { formatNumber, heading, row } from './report';
import { type Server, startOurs } from './servers';
import type { Options } from './throughput';
import { WORKLOADS, type Workload } from './workloads';

const NAMES = ['handoff0', 'handoff', 'handoff10', 'jpeg', 'text', 'binary', 'json', 'xgboost', 'sklearn'];

/** A front thread at its ceiling has long been optimised by V8, which takes some thousands of requests. */
const WARM_UP_SECONDS = 6;

/** At its ceiling, a front thread finds many requests in each turn. The largest tensors get an eighth, to fit in memory. */
const CONNECTIONS = 128;
const MAX_ROUNDS = 3;

/** Gives each ONNX model one worker, as on a GPU, so that no extra front process can have a copy of it. */
function pinEngines(folder: string): string {
  for (const config of readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)))
    if (config.endsWith('config.pbtxt') && readFileSync(config, 'utf8').includes('onnxruntime'))
      appendFileSync(config, '\ninstance_group { count: 1 }\n');
  return folder;
}

async function start({ name, against, write, pipeline }: Workload, options: Options, fronts: number): Promise<Server> {
  const env = { SMSERVE_EXTRA_FRONTS: String(fronts) };
  if (against !== 'container') return startOurs(pinEngines((await pipeline?.()) ?? newFolder(write)), env);
  const python = join(options.containers ?? '', name);
  return startOurs(newFolder(copyOf(archiveFor(name, python))), { ...env, SMSERVE_PYTHON: python });
}

/** Returns the medians with one front process, and with two extra ones. */
async function measure(workload: Workload, options: Options): Promise<Pick<LoadMetrics, 'cpu' | 'frontCpu'>[]> {
  const { name, requests } = workload;
  const connections = name === 'handoff10' || name === 'json' ? CONNECTIONS / 8 : CONNECTIONS;
  const running: { server: Server; rounds: LoadMetrics[] }[] = [];
  try {
    for (const fronts of [0, 2]) {
      const server = await start(workload, options, fronts);
      running.push({ server, rounds: [] });
      await assertSameAnswers(server, running[0]?.server ?? server, requests, 'one front process');
      await runLoad(server, requests, connections, WARM_UP_SECONDS);
    }
    for (let round = 0; round < Math.min(options.rounds, MAX_ROUNDS); round++)
      for (const { server, rounds } of running)
        rounds.push(await runLoad(server, requests, connections, options.seconds));
    return running.map(({ rounds }) => ({
      cpu: Number(median(rounds.map(({ cpu }) => cpu)).toPrecision(3)),
      frontCpu: Number(median(rounds.map(({ frontCpu }) => frontCpu)).toPrecision(3)),
    }));
  } finally {
    await Promise.all(running.map(({ server }) => server.stop()));
  }
}

export async function showFronts(options: Options): Promise<void> {
  console.log(heading('Workload', 'All CPU, µs', 'Main thread, µs', 'Ceiling, requests/s', 'vCPUs it feeds'));
  for (const workload of WORKLOADS.filter(({ name }) => NAMES.includes(name))) {
    if (workload.against === 'container' && !options.containers) continue;
    const results = await measure(workload, options);
    const both = (figureOf: (result: (typeof results)[number]) => number) =>
      results.map((each) => formatNumber(figureOf(each))).join('; ');
    console.log(
      row(
        workload.title,
        both(({ cpu }) => cpu),
        both(({ frontCpu }) => frontCpu),
        both(({ frontCpu }) => 1e6 / frontCpu),
        both(({ cpu, frontCpu }) => Math.round(cpu / frontCpu)),
      ),
    );
  }
}
