// Runs one workload on smserve and on its peer, in interleaved rounds.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { archiveFor, newFolder, TORCH } from './files';
import { assertSameAnswers, type LoadMetrics, median, runLoad } from './load';
import { copyOf, tuningFor } from './models';
import { type Server, startContainer, startOurs, startTorchserve, startTriton } from './servers';
import { moveOnnxIntoPython } from './triton-backends';
import type { Workload } from './workloads';

export interface Options {
  readonly triton?: string;
  readonly tritonLacksOnnx: boolean;
  /** The folder that has a Python environment for each of AWS's containers. */
  readonly containers?: string;
  readonly rounds: number;
  readonly seconds: number;
}

/** One server's results, each as the median over the rounds. */
export interface Entry extends Omit<LoadMetrics, 'cpu' | 'frontCpu'> {
  readonly name: string;
  readonly loneP50Ms: number;
  readonly megabytes: number;
}

export const WARM_UP_SECONDS = 2;

type Contenders = Record<string, () => Promise<Server>>;

function againstTorchserve({ write }: Workload): Contenders {
  return {
    smserve: () => startOurs(newFolder(write), { SMSERVE_PYTHON: TORCH }),
    TorchServe: () => startTorchserve(newFolder(write)),
    'TorchServe, tuned': () => startTorchserve(newFolder(write), { OMP_NUM_THREADS: '1' }),
  };
}

/** Both servers run in the container's environment, so that they have the same versions of the framework. */
function againstContainer({ name }: Workload, containers: string): Contenders {
  const environment = join(containers, name);
  const write = copyOf(archiveFor(name, environment));
  return {
    smserve: () => startOurs(newFolder(write), { SMSERVE_PYTHON: environment }),
    "AWS's container": () => startContainer(environment, newFolder(write)),
  };
}

function againstTriton({ write, pipeline, model }: Workload, { triton, tritonLacksOnnx }: Options): Contenders {
  const tuned = (folder: string) => {
    write(folder);
    for (const config of readdirSync(folder).map((name) => join(folder, name, 'config.pbtxt')))
      appendFileSync(config, tuningFor(readFileSync(config, 'utf8')));
  };
  const [plainFolder, tunedFolder] = [newFolder(write), newFolder(tuned)];
  const isStandIn = tritonLacksOnnx && [plainFolder, tunedFolder].every(moveOnnxIntoPython);
  const peer = isStandIn ? 'Triton with ONNX Runtime in Python' : 'Triton';
  return {
    smserve: async () => startOurs((await pipeline?.()) ?? newFolder(write)),
    ...(triton && {
      [peer]: () => startTriton(triton, plainFolder, model),
      [`${peer}, tuned`]: () => startTriton(triton, tunedFolder, model),
    }),
  };
}

function contenders(workload: Workload, options: Options): Contenders {
  if (workload.against === 'container') return againstContainer(workload, options.containers ?? '');
  return workload.against === 'torchserve' ? againstTorchserve(workload) : againstTriton(workload, options);
}

interface Running {
  readonly name: string;
  readonly server: Server;
  readonly rounds: (LoadMetrics & { megabytes: number })[];
  readonly lone: number[];
}

/** Measures a workload on every server. The first entry of the result is smserve's. */
export async function compare(workload: Workload, options: Options): Promise<Entry[]> {
  const { requests, connections, isSlow, tolerance } = workload;
  const seconds = options.seconds * (isSlow ? 2 : 1);
  const running: Running[] = [];
  try {
    for (const [name, start] of Object.entries(contenders(workload, options))) {
      const server = await start();
      running.push({ name, server, rounds: [], lone: [] });
      await assertSameAnswers((running[0] as Running).server, server, requests, name, tolerance);
      await runLoad(server, requests, connections, WARM_UP_SECONDS);
    }
    for (let round = 0; round < options.rounds; round++) {
      for (const { server, rounds } of running)
        rounds.push({ ...(await runLoad(server, requests, connections, seconds)), megabytes: server.megabytes });
      if (round % 2 === 0)
        for (const { server, lone } of running) lone.push((await runLoad(server, requests, 1, 1)).p50Ms);
    }
    return running.map(({ name, rounds, lone }): Entry => {
      const middle = (key: keyof Running['rounds'][number]) => median(rounds.map((metrics) => metrics[key]));
      return {
        name,
        perSecond: middle('perSecond'),
        p50Ms: middle('p50Ms'),
        p99Ms: middle('p99Ms'),
        megabytes: middle('megabytes'),
        loneP50Ms: median(lone),
      };
    });
  } finally {
    await Promise.all(running.map(({ server }) => server.stop()));
  }
}
