// One workload on our server and on its peers, in interleaved rounds.
import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { newFolder, PYTHON, TORCH } from './files';
import { answerOf, assertAlike, type Figures, flood, median } from './load';
import { type Server, startOurs, startTorchserve, startTriton } from './servers';
import { moveOnnxIntoPython } from './triton-backends';
import { tuningFor, type Workload } from './workloads';

export interface Options {
  readonly triton?: string;
  readonly tritonLacksOnnx: boolean;
  readonly rounds: number;
  readonly seconds: number;
}

export interface Entry extends Partial<Figures> {
  readonly who: string;
  readonly perSecond: number;
  /** Our throughput over its, as the median of the rounds. */
  readonly ratio: number;
  readonly loneP50Ms?: number;
  readonly megabytes?: number;
}

/** For ours, whose compiler and pools of workers take that long to settle on busy cores. */
const WARM_UP_SECONDS = 10;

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

/** One run at a time on all cores, and one on each. */
function bareRates({ write, request }: Workload, seconds: number): [number, number] {
  const inputs = request.body.toString('utf8', 0, Number(request.headers['inference-header-content-length']));
  const args = ['bench/bare_onnx.py', join(newFolder(write), 'm/1/model.onnx'), String(seconds), inputs];
  return JSON.parse(execFileSync(PYTHON, args, { encoding: 'utf8' }));
}

/** Ours comes first. */
export async function compare(workload: Workload, options: Options): Promise<Entry[]> {
  const { request, connections, against } = workload;
  // A slow model needs longer, for enough requests to count.
  const seconds = options.seconds * (against === 'triton' ? 1 : 2);
  const running: { who: string; server: Server; rounds: Figures[]; lone: number[] }[] = [];
  try {
    let expected: number[] | undefined;
    for (const [who, start] of Object.entries(contenders(workload, options))) {
      const server = await start();
      running.push({ who, server, rounds: [], lone: [] });
      const answer = await answerOf(server, request);
      expected ??= answer;
      assertAlike(expected, answer, who);
      await flood(
        server,
        request,
        connections,
        workload.against === 'triton' && who === 'smserve' ? WARM_UP_SECONDS : 2,
      );
    }
    const bare: [number, number][] = [];
    for (let round = 0; round < options.rounds; round++) {
      for (const { server, rounds } of running) rounds.push(await flood(server, request, connections, seconds));
      if (against === 'bare') bare.push(bareRates(workload, options.seconds));
      if (against === 'triton')
        for (const { server, lone } of running.slice(0, 2)) lone.push((await flood(server, request, 1, 1)).p50Ms);
    }

    const ratioTo = (rates: readonly number[]) =>
      median(rates.map((rate, round) => (running[0]?.rounds[round]?.perSecond ?? 0) / rate));
    const entries = running.map(({ who, server, rounds, lone }): Entry => {
      const middle = (key: keyof Figures) => median(rounds.map((figures) => figures[key]));
      return {
        who,
        perSecond: middle('perSecond'),
        ratio: ratioTo(rounds.map(({ perSecond }) => perSecond)),
        p50Ms: middle('p50Ms'),
        p99Ms: middle('p99Ms'),
        cpu: middle('cpu'),
        frontCpu: middle('frontCpu'),
        loneP50Ms: lone.length > 0 ? median(lone) : undefined,
        megabytes: server.megabytes,
      };
    });
    const alone = (['ONNX Runtime alone', 'ONNX Runtime alone, tuned'] as const).map((who, way) => {
      const rates = bare.map((both) => both[way] as number);
      return { who, perSecond: median(rates), ratio: ratioTo(rates) };
    });
    return bare.length > 0 ? [...entries, ...alone] : entries;
  } finally {
    await Promise.all(running.map(({ server }) => server.stop()));
  }
}
