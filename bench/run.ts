// npm run bench -- [--triton PATH] [--containers DIR] [--only tiny,loads] [--rounds 5] [--seconds 2] [--chart FILE]
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { IMAGE_NODE } from '../scripts/setup/image-node.mjs';
import { MODELS, PYTHON } from './files';
import { showFronts } from './fronts';
import { showLoads } from './multi-model';
import { showOptimisations } from './optimisations';
import { COMPARISON, chart, comparison, type Result } from './report';
import { compare } from './throughput';
import { hasOnnxBackend } from './triton-backends';
import { WORKLOADS } from './workloads';

const text = { type: 'string' } as const;
const { values } = parseArgs({
  options: { triton: text, containers: text, only: text, rounds: text, seconds: text, chart: text },
});
const { triton, containers } = values;
const available = WORKLOADS.filter(({ against }) => against !== 'container' || containers);
const names = [...available.map(({ name }) => name), 'fronts', 'loads', 'optimisations'];
const chosen = values.only?.split(',') ?? names;

async function main(): Promise<void> {
  const stray = chosen.find((name) => !names.includes(name));
  if (stray !== undefined)
    throw new Error(`--only has ${stray}; choose from ${names.join(', ')}${containers ? '' : ', or add --containers'}`);
  if (process.platform !== 'linux' || spawnSync('wrk').error)
    throw new Error('the benchmark needs Linux, and wrk on the PATH');
  if (chosen.includes('handler') && spawnSync('java').error)
    throw new Error('TorchServe needs Java; install it, or leave handler out with --only');
  if (!existsSync(join(MODELS, 'tokenizer.json'))) execFileSync(PYTHON, ['bench/make_models.py', MODELS]);
  if (chosen.includes('handler')) execFileSync(PYTHON, ['examples/pytorch-handler/prepare.py']);

  const tritonLacksOnnx = triton !== undefined && !(await hasOnnxBackend(triton));
  if (tritonLacksOnnx) console.log('This Triton has no ONNX backend, so it runs ONNX models in Python.');
  const node = execFileSync(IMAGE_NODE, ['--version'], { encoding: 'utf8' }).trim();
  console.log(`${availableParallelism()} vCPUs of ${cpus()[0]?.model}, Node ${node}`);
  if (!triton) console.log('With no --triton, Triton is left out.');
  const [rounds, seconds] = [Number(values.rounds ?? 5), Number(values.seconds ?? 2)];
  const options = { triton, tritonLacksOnnx, containers, rounds, seconds };
  const results: Result[] = [];
  for (const workload of available.filter(({ name }) => chosen.includes(name))) {
    if (results.length === 0) console.log(COMPARISON);
    const result = { workload, entries: await compare(workload, options) };
    results.push(result);
    console.log(comparison(result));
  }
  if (values.chart) writeFileSync(values.chart, chart(results));
  if (chosen.includes('fronts')) await showFronts(options);
  if (chosen.includes('loads')) await showLoads(options);
  if (chosen.includes('optimisations')) await showOptimisations(options);
}

process.env.ORT_DISABLE_TELEMETRY = '1';
main().catch((error: Error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
