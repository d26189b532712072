// Times the start of a serverless endpoint's image, and holds its memory against what synthesis estimated:
// node bench/cold-start.mjs [--node-image IMAGE] MODEL...
// It needs root, Podman and Buildah. The container runs as a user with no account, who may write only to /tmp.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { App, Stack } from 'aws-cdk-lib';

/**
 * The constructs need the build, which the type checker must do without.
 * @type {typeof import('../lib/index.js')}
 */
const { ModelSource, Runtime, ServerlessEndpoint } = createRequire(import.meta.url)('../dist/lib');

const ROUNDS = 5;
const USER = '993:990';
const TAG = 'localhost/smserve-cold-start';

/** @typedef {{ context: string, model: string, variables: Record<string, string>, request: { body: string, contentType: string }, memoryMib: number, estimateMib: number }} Deployment */

/**
 * @param {string} program
 * @param {string[]} args
 * @returns {string}
 */
function run(program, ...args) {
  return execFileSync(program, args, { encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' }).trim();
}

/**
 * What `cdk deploy` would hand to SageMaker for a model.
 * @param {string} path
 * @param {string | undefined} nodeImage
 * @param {string} outdir
 * @returns {Deployment}
 */
function synthesise(path, nodeImage, outdir) {
  const app = new App({ outdir });
  const props = { model: ModelSource.fromAsset(path), runtime: Runtime.bundled({ nodeImage }) };
  const endpoint = new ServerlessEndpoint(new Stack(app, 'Bench'), 'E', props);
  const { Resources } = app.synth().getStackByName('Bench').template;
  const { files, dockerImages } = JSON.parse(readFileSync(join(outdir, 'Bench.assets.json'), 'utf8'));
  const sources = Object.values(files).map(({ source }) => join(outdir, source.path));
  const model = join(outdir, 'model');
  mkdirSync(model);
  chmodSync(model, 0o755);
  run('tar', '-xf', sources.find((file) => file.endsWith('.gz')) ?? '', '-C', model);
  const plan = readdirSync(outdir).find((name) => name.startsWith('smserve-function.')) ?? '';
  const { Properties } = Object.values(Resources).find(({ Type }) => Type === 'AWS::SageMaker::Model');
  return {
    context: join(outdir, Object.values(dockerImages)[0].source.directory),
    model,
    variables: Properties.PrimaryContainer.Environment,
    request: JSON.parse(readFileSync(join(outdir, plan, 'plan.json'), 'utf8')).requests[0],
    memoryMib: endpoint.memory.toMebibytes(),
    estimateMib: Number(/estimated (\d+)/.exec(JSON.stringify(endpoint.node.metadata))?.[1]),
  };
}

/**
 * The processes that descend from one, each with its status, parents first.
 * @param {number} pid
 * @returns {{ pid: number, text: string }[]}
 */
function descendantsOf(pid) {
  const all = readdirSync('/proc').flatMap((name) => {
    try {
      return /^\d+$/.test(name) ? { pid: Number(name), text: readFileSync(`/proc/${name}/status`, 'utf8') } : [];
    } catch {
      // The process has ended since it was listed.
      return [];
    }
  });
  /** @type {(parent: number) => typeof all} */
  const under = (parent) =>
    all.filter(({ text }) => text.includes(`PPid:\t${parent}\n`)).flatMap((child) => [child, ...under(child.pid)]);
  return under(pid);
}

/**
 * Starts the container once. The time is from the start of its first process, and leaves the container engine out.
 * @param {string} container
 * @param {Deployment} deployment
 * @returns {Promise<{ seconds: number, status: number, peakMib: number }>}
 */
async function start(container, { model, variables, request }) {
  const all = { ...variables, SMSERVE_HOST: '127.0.0.1', SAGEMAKER_BIND_TO_PORT: '0' };
  const flags = Object.entries(all).map(([name, value]) => `--env=${name}=${value}`);
  const temporary = mkdtempSync(join(model, '..', 'tmp-'));
  chmodSync(temporary, 0o1777);
  flags.push('--network=host', `--user=${USER}`, `--volume=${model}:/opt/ml/model:ro`, `--volume=${temporary}:/tmp`);
  const command = ['sh', '-c', 'echo starting && exec node /opt/smserve/smserve.js serve'];
  const child = spawn('buildah', ['run', ...flags, container, '--', ...command], { stdio: ['ignore', 'pipe', 2] });
  const lines = [];
  let startedAt = 0;
  for await (const line of createInterface({ input: /** @type {import('node:stream').Readable} */ (child.stdout) })) {
    startedAt ||= performance.now();
    lines.push(line);
    const port = /"event":"ready".*?"port":(\d+)/.exec(line)?.[1];
    if (!port) continue;
    const response = await fetch(`http://127.0.0.1:${port}/invocations`, {
      method: 'POST',
      body: Buffer.from(request.body, 'base64'),
      headers: { 'content-type': request.contentType },
    });
    await response.arrayBuffer();
    const seconds = (performance.now() - startedAt) / 1000;
    const statuses = descendantsOf(child.pid ?? 0).filter(({ text }) => text.includes(`Uid:\t${USER.split(':')[0]}`));
    const peakKib = statuses.reduce((sum, { text }) => sum + Number(/VmHWM:\s+(\d+)/.exec(text)?.[1] ?? 0), 0);
    process.kill(statuses[0]?.pid ?? Number.NaN, 'SIGTERM');
    await once(child, 'exit');
    return { seconds, status: response.status, peakMib: Math.round(peakKib / 1024) };
  }
  throw new Error(`the container did not start:\n${lines.join('\n')}`);
}

const { values, positionals } = parseArgs({ options: { 'node-image': { type: 'string' } }, allowPositionals: true });
for (const path of positionals) {
  const scratch = mkdtempSync(join(tmpdir(), 'smserve-bench-'));
  let container;
  try {
    const deployment = synthesise(path, values['node-image'], scratch);
    run('podman', 'build', '--network=host', '--tag', TAG, deployment.context);
    container = run('buildah', 'from', '--pull=never', TAG);
    const starts = [];
    for (let round = 0; round < ROUNDS; round++) starts.push(await start(container, deployment));
    const seconds = starts.map((each) => each.seconds).sort((a, b) => a - b)[ROUNDS >> 1] ?? 0;
    const { estimateMib, memoryMib } = deployment;
    console.log(
      `${path}: status ${starts[0]?.status} after ${seconds.toFixed(1)} s, peak ${Math.max(...starts.map((each) => each.peakMib))} MiB, estimated ${estimateMib}, given ${memoryMib}`,
    );
  } finally {
    if (container) run('buildah', 'rm', container);
    rmSync(scratch, { recursive: true, force: true });
  }
}
