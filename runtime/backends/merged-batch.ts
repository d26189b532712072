import { formatShape } from '../../core/config/shapes';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { joinRows, type RawTensor, splitRows } from '../tensors/tensor';

/** Runs a model that keeps no state between calls. */
export type RunTensors = (inputs: readonly RawTensor[], outputs: readonly string[]) => Promise<RawTensor[]>;

/** Runs a batch as one call and hands each caller its own rows. If that fails, each runs alone, to spare the others. */
export async function executeMerged(requests: readonly ModelRequest[], run: RunTensors): Promise<ModelResult[]> {
  if (requests.length > 1) {
    try {
      return await runTogether(requests, run);
    } catch {
      // The run of the request at fault will report it.
    }
  }
  const results: ModelResult[] = [];
  for (const request of requests) {
    try {
      results.push({ tensors: await run(request.tensors, request.outputs) });
    } catch (error) {
      results.push({ tensors: [], error: ServingError.from(error, 'MODEL_FAILED').toData() });
    }
  }
  return results;
}

async function runTogether(requests: readonly ModelRequest[], run: RunTensors): Promise<ModelResult[]> {
  const columns = new Map<string, [RawTensor, ...RawTensor[]]>();
  for (const tensor of requests.flatMap((request) => request.tensors)) {
    if (!columns.get(tensor.name)?.push(tensor)) columns.set(tensor.name, [tensor]);
  }
  const rowCounts = requests.map((request) => request.tensors[0]?.shape[0] ?? 0);
  const rows = rowCounts.reduce((sum, count) => sum + count, 0);

  const outputs = await run([...columns.values()].map(joinRows), [
    ...new Set(requests.flatMap((request) => request.outputs)),
  ]);
  const pieces = outputs.map((output) => {
    if (output.shape[0] !== rows)
      throw new Error(`output ${quote(output.name)} is ${formatShape(output.shape)} for ${rows} rows`);
    return splitRows(output, rowCounts);
  });
  return requests.map((request, index) => ({
    tensors: pieces.flatMap((piece) => piece[index] ?? []).filter((tensor) => request.outputs.includes(tensor.name)),
  }));
}
