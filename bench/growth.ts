// What each further model costs on a multi-model endpoint, and how the costs grow with more models and larger tensors.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { newFolder } from './files';
import { answerOf, assertAlike, flood, median } from './load';
import { type Server, startOurs, startTriton } from './servers';
import { BATCHED, imageRequest, onnxModel, pythonModel, SMALL_REQUEST } from './workloads';

/** Loads are apart by this much, as first calls to cold models are, and not one burst. */
const PAUSE_MS = { ONNX: 20, Python: 400 };

export interface LoadCost {
  readonly firstAnswerMs: number;
  readonly megabytesEach: number;
}

async function post(server: Server, path: string, body: object): Promise<void> {
  const response = await fetch(server.origin + path, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
}

/** On Triton if `triton` is given. The first two models are not counted, as they pay for what all share. */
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
      const answer = await answerOf(
        server,
        SMALL_REQUEST,
        triton ? `/v2/models/${name}/infer` : `/models/${name}/invoke`,
      );
      times.push(performance.now() - started);
      expected ??= answer;
      assertAlike(expected, answer, name);
      await sleep(index < 2 ? 1000 : PAUSE_MS[kind]);
    }
    return { firstAnswerMs: median(times.slice(2)), megabytesEach: (server.megabytes - before) / count };
  } finally {
    await server.stop();
  }
}

/** A lone client's p50, and the memory that the requests added, for an image `times` the usual size. */
export async function tensorCost(form: 'binary' | 'json', times: number): Promise<[p50Ms: number, megabytes: number]> {
  const server = await startOurs(newFolder(onnxModel('image', 'max_batch_size: 0')));
  try {
    const before = server.megabytes;
    const { p50Ms } = await flood(server, imageRequest(form, 224 * times), 1, 3);
    return [p50Ms, server.megabytes - before];
  } finally {
    await server.stop();
  }
}
