// Measures what each additional model costs on a multi-model endpoint, and how costs grow with the number of models and
// the size of tensors.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { newFolder } from './files';
import { assertClose, median, outputsOf, runLoad } from './load';
import { type Server, startOurs, startTriton } from './servers';
import { BATCHED, imageRequest, onnxModel, pythonModel, SMALL_REQUEST } from './workloads';

/** Loads are spaced by this much, to imitate first requests to cold models and not a single burst. */
const PAUSE_MS = { ONNX: 20, Python: 400 };

export interface LoadCost {
  readonly firstResponseMs: number;
  readonly megabytesEach: number;
}

async function post(server: Server, path: string, body: object): Promise<void> {
  const response = await fetch(server.origin + path, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path} returned ${response.status}: ${await response.text()}`);
}

/**
 * Measures loads on smserve, or on Triton if its path is given. The first two models are not counted, because they pay
 * for the start-up that all models share.
 */
export async function loadCost(kind: 'ONNX' | 'Python', count: number, triton?: string): Promise<LoadCost> {
  const names = Array.from({ length: count + 2 }, (_, index) => `m${index}`);
  const root = newFolder((folder) => {
    for (const name of names) (kind === 'ONNX' ? onnxModel('tiny', BATCHED, name) : pythonModel('pass', name))(folder);
  });
  const server = await (triton ? startTriton(triton, root) : startOurs(root, { SAGEMAKER_MULTI_MODEL: 'true' }));
  try {
    const times: number[] = [];
    let [before, expected]: [number, number[]?] = [0];
    for (const [index, name] of names.entries()) {
      if (index === 2) before = server.megabytes;
      const started = performance.now();
      await (triton
        ? post(server, `/v2/repository/models/${name}/load`, {})
        : post(server, '/models', { model_name: name, url: join(root, name) }));
      const outputs = await outputsOf(
        server,
        SMALL_REQUEST,
        triton ? `/v2/models/${name}/infer` : `/models/${name}/invoke`,
      );
      times.push(performance.now() - started);
      expected ??= outputs;
      assertClose(expected, outputs, name);
      await sleep(index < 2 ? 1000 : PAUSE_MS[kind]);
    }
    return { firstResponseMs: median(times.slice(2)), megabytesEach: (server.megabytes - before) / count };
  } finally {
    await server.stop();
  }
}

/**
 * Returns a single client's p50 latency, and the memory that the requests added, for an image `times` the usual size.
 */
export async function tensorCost(form: 'binary' | 'json', times: number): Promise<[p50Ms: number, megabytes: number]> {
  const server = await startOurs(newFolder(onnxModel('image', 'max_batch_size: 0')));
  try {
    const before = server.megabytes;
    const { p50Ms } = await runLoad(server, imageRequest(form, 224 * times), 1, 3);
    return [p50Ms, server.megabytes - before];
  } finally {
    await server.stop();
  }
}
