// Measures what each further model costs on a multi-model endpoint, when the loads come one right after another.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { archiveFor, FORESTS, newFolder } from './files';
import { assertClose, outputsOf } from './load';
import { BATCHED, copyOf, onnxModel, pythonModel, type Write } from './models';
import { heading, row } from './report';
import { type Request, SMALL_REQUEST } from './requests';
import { type Server, startOurs, startTriton } from './servers';
import type { Options } from './throughput';
import { FOREST_REQUESTS } from './workloads';

interface Burst {
  readonly title: string;
  readonly count: number;
  readonly target: string;
  readonly request: Request;
  readonly env?: NodeJS.ProcessEnv;
  model(name: string): Write;
}

/** The first models pay for the start-up that all of them share, so they are not counted. */
const UNCOUNTED = 2;

async function post(server: Server, path: string, body: object): Promise<void> {
  const response = await fetch(server.origin + path, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path} returned ${response.status}: ${await response.text()}`);
}

/** Returns the mean time from a load to the model's first response, and the mean memory that a model adds. */
async function costOf({ count, request, env, model }: Burst, triton?: string): Promise<[ms: number, mb: number]> {
  const names = Array.from({ length: count + UNCOUNTED }, (_, index) => `m${index}`);
  const root = newFolder((folder) => {
    for (const name of names) model(name)(folder);
  });
  const server = await (triton
    ? startTriton(triton, root)
    : startOurs(root, { SAGEMAKER_MULTI_MODEL: 'true', ...env }));
  let expected: number[] | undefined;
  const load = async (name: string) => {
    await (triton
      ? post(server, `/v2/repository/models/${name}/load`, {})
      : post(server, '/models', { model_name: name, url: join(root, name) }));
    const outputs = await outputsOf(server, request, triton ? `/v2/models/${name}/infer` : `/models/${name}/invoke`);
    expected ??= outputs;
    assertClose(expected, outputs, name);
  };
  try {
    for (const name of names.slice(0, UNCOUNTED)) await load(name);
    await sleep(1000);
    const [megabytes, startedAt] = [server.megabytes, performance.now()];
    for (const name of names.slice(UNCOUNTED)) await load(name);
    return [(performance.now() - startedAt) / count, (server.megabytes - megabytes) / count];
  } finally {
    await server.stop();
  }
}

export async function showLoads({ triton, tritonLacksOnnx }: Options): Promise<void> {
  const show = async (burst: Burst, peer?: string) => {
    const cells = [...(await costOf(burst)), burst.target, ...(peer ? await costOf(burst, peer) : ['', ''])];
    console.log(row(`${burst.count} ${burst.title}`, ...cells));
  };
  console.log(heading('Models', 'ms', 'MB', 'Target', "Triton's ms", "Triton's MB"));
  const onnx = (name: string) => onnxModel('tiny', BATCHED, name);
  const [python, request] = [(name: string) => pythonModel('pass', name), SMALL_REQUEST];
  await show({ title: 'ONNX', count: 50, target: '20; 1', request, model: onnx }, tritonLacksOnnx ? undefined : triton);
  await show({ title: 'Python', count: 20, target: '50; 8', request, model: python }, triton);
  const forest = copyOf(archiveFor('sklearn', FORESTS));
  await show({
    title: 'scikit-learn forests',
    count: 20,
    target: '150; 15',
    request: FOREST_REQUESTS[0] as Request,
    env: { SMSERVE_PYTHON: FORESTS },
    model: (name) => (folder) => forest(join(folder, name)),
  });
}
