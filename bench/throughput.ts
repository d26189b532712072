// Runs one workload on smserve and on its peers, in interleaved rounds.
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder, PYTHON, TORCH } from './files';
import { assertClose, type LoadMetrics, median, outputsOf, runLoad } from './load';
import { type Server, startOurs, startTorchserve, startTriton } from './servers';
import { moveOnnxIntoPython } from './triton-backends';
import { tuningFor, type Workload } from './workloads';

export interface Options {
  readonly triton?: string;
  readonly tritonLacksOnnx: boolean;
  readonly rounds: number;
  readonly seconds: number;
}

export interface Entry extends Partial<LoadMetrics> {
  readonly name: string;
  readonly perSecond: number;
  /** The throughput of smserve divided by this server's, as the median over the rounds. */
  readonly ratio: number;
  readonly singleClientP50Ms?: number;
  readonly megabytes?: number;
}

/** On busy cores, smserve takes this long to JIT-compile its code and scale up its worker pools. */
export const WARM_UP_SECONDS = 10;

type Start = () => Promise<Server>;

function contenders({ against, write, model }: Workload, { triton, tritonLacksOnnx }: Options): Record<string, Start> {
  if (against === 'torchserve') {
    const [torch, oneThread] = [{ SMSERVE_PYTHON: TORCH }, { OMP_NUM_THREADS: '1' }];
    return {
      smserve: () => startOurs(newFolder(write), torch),
      TorchServe: () => startTorchserve(newFolder(write)),
      'TorchServe, tuned': () => startTorchserve(newFolder(write), oneThread),
      'smserve, one worker': () =>
        startOurs(newFolder(write), { ...torch, ...oneThread, SAGEMAKER_MODEL_SERVER_WORKERS: '1' }),
    };
  }
  const tuned = (folder: string) => {
    write(folder);
    for (const config of readdirSync(folder).map((name) => join(folder, name, 'config.pbtxt')))
      appendFileSync(config, tuningFor(readFileSync(config, 'utf8')));
  };
  const [plainFolder, tunedFolder] = [newFolder(write), newFolder(tuned)];
  const isStandIn = tritonLacksOnnx && [plainFolder, tunedFolder].every(moveOnnxIntoPython);
  const peer = isStandIn ? 'Triton with ONNX Runtime in Python' : 'Triton';
  return {
    smserve: () => startOurs(newFolder(write)),
    ...(against === 'bare' && { 'smserve, tuned': () => startOurs(newFolder(tuned)) }),
    ...(triton && {
      [peer]: () => startTriton(triton, plainFolder, model),
      [`${peer}, tuned`]: () => startTriton(triton, tunedFolder, model),
    }),
  };
}

/**
 * Returns ONNX Runtime's runs per second with no server: first with one run using all cores, then with a run per core.
 */
function bareRates({ write, request }: Workload, seconds: number): [number, number] {
  const inputs = request.body.toString('utf8', 0, Number(request.headers['inference-header-content-length']));
  const args = ['bench/bare_onnx.py', join(newFolder(write), 'm/1/model.onnx'), String(seconds), inputs];
  return JSON.parse(execFileSync(PYTHON, args, { encoding: 'utf8' }));
}

/** Measures a workload on every server. The first entry of the result is smserve's. */
export async function compare(workload: Workload, options: Options): Promise<Entry[]> {
  const { request, connections, against } = workload;
  // A slow model needs longer rounds to complete enough requests for a stable rate.
  const seconds = options.seconds * (against === 'triton' ? 1 : 2);
  const running: { name: string; server: Server; rounds: LoadMetrics[]; singleClient: number[] }[] = [];
  try {
    let expected: number[] | undefined;
    for (const [name, start] of Object.entries(contenders(workload, options))) {
      const server = await start();
      running.push({ name, server, rounds: [], singleClient: [] });
      const outputs = await outputsOf(server, request);
      expected ??= outputs;
      assertClose(expected, outputs, name);
      await runLoad(
        server,
        request,
        connections,
        workload.against === 'triton' && name === 'smserve' ? WARM_UP_SECONDS : 2,
      );
    }
    const bare: [number, number][] = [];
    for (let round = 0; round < options.rounds; round++) {
      for (const { server, rounds } of running) rounds.push(await runLoad(server, request, connections, seconds));
      if (against === 'bare') bare.push(bareRates(workload, options.seconds));
      if (against === 'triton')
        for (const { server, singleClient } of running.slice(0, 2))
          singleClient.push((await runLoad(server, request, 1, 1)).p50Ms);
    }

    const ratioTo = (rates: readonly number[]) =>
      median(rates.map((rate, round) => (running[0]?.rounds[round]?.perSecond ?? 0) / rate));
    const entries = running.map(({ name, server, rounds, singleClient }): Entry => {
      const middle = (key: keyof LoadMetrics) => median(rounds.map((metrics) => metrics[key]));
      return {
        name,
        perSecond: middle('perSecond'),
        ratio: ratioTo(rounds.map(({ perSecond }) => perSecond)),
        p50Ms: middle('p50Ms'),
        p99Ms: middle('p99Ms'),
        cpu: middle('cpu'),
        frontCpu: middle('frontCpu'),
        singleClientP50Ms: singleClient.length > 0 ? median(singleClient) : undefined,
        megabytes: server.megabytes,
      };
    });
    const alone = (['ONNX Runtime alone', 'ONNX Runtime alone, tuned'] as const).map((name, way) => {
      const rates = bare.map((both) => both[way] as number);
      return { name, perSecond: median(rates), ratio: ratioTo(rates) };
    });
    return bare.length > 0 ? [...entries, ...alone] : entries;
  } finally {
    await Promise.all(running.map(({ server }) => server.stop()));
  }
}
