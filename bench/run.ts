// npm run bench -- [--triton PATH] [--only tiny,python,loads] [--rounds 5] [--seconds 2] [--chart FILE]
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { MODELS, PYTHON } from './files';
import { loadCost, tensorCost } from './growth';
import { showOptimisations } from './optimisations';
import { chart, DETAILS, details, heading, type Result, ratios, row } from './report';
import { compare } from './throughput';
import { hasOnnxBackend } from './triton-backends';
import { WORKLOADS } from './workloads';

const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { triton: text, only: text, rounds: text, seconds: text, chart: text } });
const names = [...WORKLOADS.map(({ name }) => name), 'loads', 'growth', 'optimisations'];
const chosen = values.only?.split(',') ?? names;
const { triton } = values;

async function compareLoads(tritonLacksOnnx: boolean): Promise<void> {
  console.log(heading('Loading', 'Server', 'To the first response, ms', 'MB for each'));
  for (const [kind, count] of [
    ['ONNX', 50],
    ['Python', 10],
  ] as const) {
    for (const peer of triton && !(tritonLacksOnnx && kind === 'ONNX') ? [undefined, triton] : [undefined]) {
      const { firstResponseMs, megabytesEach } = await loadCost(kind, count, peer);
      console.log(row(`${count} ${kind} models`, peer ? 'Triton' : 'smserve', firstResponseMs, megabytesEach));
    }
  }
}

async function showGrowth(): Promise<void> {
  console.log(heading('Growth', 'ms', 'ms, at ten times', 'MB', 'MB, at ten times'));
  for (const form of ['binary', 'json'] as const) {
    const [usual, larger] = [await tensorCost(form, 1), await tensorCost(form, 10)];
    console.log(row(`A request of 150,528 floats, ${form}`, usual[0], larger[0], usual[1], larger[1]));
  }
  const [few, many] = [await loadCost('ONNX', 50), await loadCost('ONNX', 500)];
  console.log(
    row(
      '50 ONNX models, in all',
      50 * few.firstResponseMs,
      500 * many.firstResponseMs,
      50 * few.megabytesEach,
      500 * many.megabytesEach,
    ),
  );
}

async function main(): Promise<void> {
  const stray = chosen.find((name) => !names.includes(name));
  if (stray !== undefined) throw new Error(`--only has ${stray}; choose from ${names.join(', ')}`);
  if (process.platform !== 'linux' || spawnSync('wrk').error)
    throw new Error('the benchmark needs Linux, and wrk on the PATH');
  if (chosen.includes('handler') && spawnSync('java').error)
    throw new Error('TorchServe needs Java; install it, or leave handler out with --only');
  if (!existsSync(join(MODELS, 'minilm.onnx'))) execFileSync(PYTHON, ['bench/make_models.py', MODELS]);
  if (chosen.includes('handler')) execFileSync(PYTHON, ['examples/pytorch-handler/prepare.py']);

  const tritonLacksOnnx = triton !== undefined && !(await hasOnnxBackend(triton));
  if (tritonLacksOnnx) console.log('This Triton has no ONNX backend, so no ONNX model is compared with its target.');
  console.log(
    `${availableParallelism()} vCPUs of ${cpus()[0]?.model}, Node ${process.version}${triton ? '' : '. With no --triton, Triton is left out'}\n${DETAILS}`,
  );
  const options = { triton, tritonLacksOnnx, rounds: Number(values.rounds ?? 5), seconds: Number(values.seconds ?? 2) };
  const results: Result[] = [];
  for (const workload of WORKLOADS.filter(({ name }) => chosen.includes(name))) {
    const result = { workload, entries: await compare(workload, options) };
    results.push(result);
    console.log(details(result));
  }
  console.log(ratios(results));
  if (values.chart) writeFileSync(values.chart, chart(results));
  if (chosen.includes('loads')) await compareLoads(tritonLacksOnnx);
  if (chosen.includes('growth')) await showGrowth();
  if (chosen.includes('optimisations')) await showOptimisations(options);
}

process.env.ORT_DISABLE_TELEMETRY = '1';
main().catch((error: Error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
