import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { formatShape } from '../../core/config/shapes';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { joinRows, type RawTensor, splitRows } from '../tensors/tensor';

/** Runs a model that keeps no state between calls. */
export type RunTensors = (inputs: readonly RawTensor[], outputs: readonly string[]) => Promise<RawTensor[]>;

/**
 * Concatenates a batch's inputs, runs the model once, and splits the outputs by request. If that fails, each request is
 * retried alone, so that one bad request does not fail the others.
 */
export async function executeMerged(requests: readonly ModelRequest[], run: RunTensors): Promise<ModelResult[]> {
  if (requests.length > 1) {
    try {
      return await runTogether(requests, run);
    } catch (error) {
      // Any other error is dropped here, because the request that caused it raises it again when it runs alone.
      if (isDeath(error)) throw error;
    }
  }
  const results: ModelResult[] = [];
  for (const request of requests) {
    try {
      results.push({ tensors: await run(request.tensors, request.outputs) });
    } catch (error) {
      if (isDeath(error)) throw error;
      results.push({ tensors: [], error: ServingError.from(error, 'MODEL_FAILED').toData() });
    }
  }
  return results;
}

function isDeath(error: unknown): boolean {
  return error instanceof ServingError && error.code === 'WORKER_DIED';
}

async function runTogether(requests: readonly ModelRequest[], run: RunTensors): Promise<ModelResult[]> {
  const columns = new Map<string, [RawTensor, ...RawTensor[]]>();
  const requested = new Set<string>();
  const rowCounts = requests.map(({ tensors, outputs }) => {
    for (const tensor of tensors) if (!columns.get(tensor.name)?.push(tensor)) columns.set(tensor.name, [tensor]);
    for (const name of outputs) requested.add(name);
    return tensors[0]?.shape[0] ?? 0;
  });
  const rows = rowCounts.reduce((sum, count) => sum + count, 0);

  const results = requests.map(() => ({ tensors: [] as RawTensor[] }));
  for (const output of await run([...columns.values()].map(joinRows), [...requested])) {
    if (output.shape[0] !== rows)
      throw new Error(`output ${quote(output.name)} is ${formatShape(output.shape)} for ${rows} rows`);
    for (const [index, piece] of splitRows(output, rowCounts).entries())
      if (requests[index]?.outputs.includes(output.name)) results[index]?.tensors.push(piece);
  }
  return results;
}
