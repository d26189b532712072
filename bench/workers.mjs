// Measures what the default workers gain over one, for the single-threaded ResNet-18 handler of the PyTorch example.
// Run `npm test` once first, which builds the package, fetches the weights and makes the environment with torch.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const ROUNDS = 9;
const SECONDS_PER_ROUND = 5;
const CLIENTS = 2 * availableParallelism();

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const photo = readFileSync('examples/photos/cat.jpg');

/**
 * @param {Record<string, string>} variables
 * @returns {Promise<{ url: string, stop: () => Promise<unknown> }>}
 */
async function start(variables) {
  const child = spawn(
    process.execPath,
    ['dist/smserve/smserve.js', 'serve', 'examples/pytorch-handler/model', '--port', '0'],
    {
      env: { SMSERVE_PYTHON: '.cache/torch', ...process.env, OMP_NUM_THREADS: '1', ...variables },
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  for await (const line of createInterface({ input: child.stdout })) {
    const { event, port, msg } = JSON.parse(line);
    if (event === 'failed') throw new Error(msg);
    if (event !== 'ready') continue;
    child.stdout.resume();
    const stop = () => {
      child.kill();
      return once(child, 'exit');
    };
    return { url: `http://127.0.0.1:${port}/invocations`, stop };
  }
  throw new Error('the server ended before it was ready');
}

/**
 * @param {string} url
 * @param {number} seconds
 * @returns {Promise<number>} requests a second
 */
async function throughput(url, seconds) {
  const started = performance.now();
  let answered = 0;
  const client = async () => {
    for (; performance.now() - started < seconds * 1000; answered++) {
      const answer = await (await fetch(url, { method: 'POST', body: photo })).text();
      if (!/cat|tabby/.test(answer)) throw new Error(`a wrong answer: ${answer}`);
    }
  };
  await Promise.all(Array.from({ length: CLIENTS }, client));
  return (answered * 1000) / (performance.now() - started);
}

const [one, all] = [await start({ SAGEMAKER_MODEL_SERVER_WORKERS: '1' }), await start({})];
try {
  for (const { url } of [one, all]) await throughput(url, 2);
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [single, several] = [
      await throughput(one.url, SECONDS_PER_ROUND),
      await throughput(all.url, SECONDS_PER_ROUND),
    ];
    rounds.push(several / single);
    console.log(
      `one worker ${single.toFixed(1)}/s, default ${several.toFixed(1)}/s: ${(several / single).toFixed(2)} times`,
    );
  }
  const median = rounds.sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(`Median ${median?.toFixed(2)} times, on ${availableParallelism()} vCPUs of ${cpus()[0]?.model}`);
} finally {
  await Promise.all([one.stop(), all.stop()]);
}
