// Lets texts of different lengths share a batch. Every input of such a model is [rows, tokens], and one is a mask, so
// zeros at the end of each are padding that the model ignores.
import type { ModelConfig } from '../../core/config/types';
import { contentOf, joinContents, type RawTensor, tensorOf } from '../tensors/tensor';
import type { KeyedRequest, Outcome } from './messages';

/** How many tokens a group may compute for each real one. A GPU has cores to spare, and a CPU has not. */
export const PADDING_ALLOWED = { none: 1, onCpu: 1.25, onGpu: 2 };

const rowsOf = ({ tensors }: KeyedRequest) => tensors[0]?.shape[0] ?? 0;
const lengthOf = ({ tensors }: KeyedRequest) => tensors[0]?.shape[1] ?? 0;

/** Runs a batch as groups of like length. `run` takes requests that all have one length. */
export async function executePadded(
  parts: readonly KeyedRequest[],
  config: ModelConfig,
  allowed: number,
  run: (parts: readonly KeyedRequest[]) => Promise<readonly Outcome[]>,
): Promise<Outcome[]> {
  const outcomes = new Map<KeyedRequest, Outcome>();
  for (const group of groupsOf(parts, allowed)) {
    const length = lengthOf(group.at(-1) as KeyedRequest);
    const results = await run(group.map((part) => padded(part, length)));
    for (const [index, part] of group.entries()) {
      const outcome = trimmed(results[index] as Outcome, config, lengthOf(part), length) ?? (await run([part]))[0];
      outcomes.set(part, outcome as Outcome);
    }
  }
  return parts.map((part) => outcomes.get(part) as Outcome);
}

function groupsOf(parts: readonly KeyedRequest[], allowed: number): KeyedRequest[][] {
  const groups: KeyedRequest[][] = [];
  let [rows, tokens] = [0, 0];
  for (const part of parts.toSorted((a, b) => lengthOf(a) - lengthOf(b))) {
    const [ownRows, length] = [rowsOf(part), lengthOf(part)];
    const isRegular = length > 0 && part.tensors.every(({ shape }) => shape[1] === length);
    if (!isRegular || (rows + ownRows) * length > allowed * (tokens + ownRows * length)) [rows, tokens] = [0, 0];
    if (rows === 0) groups.push([]);
    groups.at(-1)?.push(part);
    [rows, tokens] = isRegular ? [rows + ownRows, tokens + ownRows * length] : [0, 0];
  }
  return groups;
}

export function padded(part: KeyedRequest, length: number): KeyedRequest {
  if (lengthOf(part) === length) return part;
  const tensors = part.tensors.map(({ name, datatype, shape, bytes }): RawTensor => {
    const [rows, rowBytes] = [rowsOf(part), bytes.length / rowsOf(part)];
    const stride = (rowBytes / lengthOf(part)) * length;
    const wider = Buffer.allocUnsafe(rows * stride).fill(0);
    for (let row = 0; row < rows; row++) bytes.copy(wider, row * stride, row * rowBytes, (row + 1) * rowBytes);
    return { name, datatype, shape: shape.with(1, length), bytes: wider };
  });
  return { ...part, tensors };
}

/**
 * Cuts the padding from the outputs that have a value for each token. It returns undefined if it cannot, or if the
 * padding may be what the model refused. The request must then run without it.
 */
export function trimmed(
  outcome: Outcome,
  config: ModelConfig,
  length: number,
  paddedLength: number,
): Outcome | undefined {
  if (length === paddedLength) return outcome;
  if (outcome.error || outcome.tensors.some((each) => hasTokens(config, each) && each.shape[1] !== paddedLength))
    return undefined;
  const tensors = outcome.tensors.map((tensor) => {
    if (!hasTokens(config, tensor)) return tensor;
    const { name, datatype, shape } = tensor;
    const [content, rows] = [contentOf(tensor), shape[0] ?? 0];
    const [stride, keptBytes] = [content.length / rows, (content.length / rows / paddedLength) * length];
    const kept = Array.from({ length: rows }, (_, row) => content.subarray(row * stride, row * stride + keptBytes));
    return tensorOf(name, datatype, shape.with(1, length), joinContents(kept));
  });
  return { tensors };
}

/** Whether an output has a value for each token. */
export function hasTokens({ output }: ModelConfig, { name }: RawTensor): boolean {
  return output.find((each) => each.name === name)?.dims[0] === -1;
}
