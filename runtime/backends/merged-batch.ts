import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { formatShape } from '../../core/config/shapes';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { joinRows, type RawTensor, splitRows } from '../tensors/tensor';

/** Runs a model that keeps no state between calls. */
export type RunTensors = (inputs: readonly RawTensor[], outputs: readonly string[]) => Promise<RawTensor[]>;

/** Runs a batch as one call and hands each caller its own rows. If that fails, each runs alone, to spare the others. */
export async function executeMerged(requests: readonly ModelRequest[], run: RunTensors): Promise<ModelResult[]> {
  if (requests.length > 1) {
    try {
      return await runTogether(requests, run);
    } catch (error) {
      // Any other failure, the run of the request at fault will report.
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
  const wanted = new Set<string>();
  const rowCounts = requests.map(({ tensors, outputs }) => {
    for (const tensor of tensors) if (!columns.get(tensor.name)?.push(tensor)) columns.set(tensor.name, [tensor]);
    for (const name of outputs) wanted.add(name);
    return tensors[0]?.shape[0] ?? 0;
  });
  const rows = rowCounts.reduce((sum, count) => sum + count, 0);

  const results = requests.map(() => ({ tensors: [] as RawTensor[] }));
  for (const output of await run([...columns.values()].map(joinRows), [...wanted])) {
    if (output.shape[0] !== rows)
      throw new Error(`output ${quote(output.name)} is ${formatShape(output.shape)} for ${rows} rows`);
    for (const [index, piece] of splitRows(output, rowCounts).entries())
      if (requests[index]?.outputs.includes(output.name)) results[index]?.tensors.push(piece);
  }
  return results;
}
