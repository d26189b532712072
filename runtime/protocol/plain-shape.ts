// Works out an input's shape from how its lists are nested, and from the axes that its declaration lets a caller omit.
import { ServingError } from '../../core/base/errors';
import { plural, quote } from '../../core/base/text';
import { allows } from '../../core/config/pipeline';
import { elementCount, formatShape, shapesAgree, wireShape } from '../../core/config/shapes';
import type { InputConfig, ModelConfig } from '../../core/config/types';
import { describeJson } from './json';
import { MAX_NESTING } from './number-scanner';

type Shape = readonly number[];

/** Returns the length of the lists at each depth. Lists that differ in length or in depth are an error. */
export function nestingOf(name: string, value: unknown): Shape {
  const shape: number[] = [];
  for (let first = value; Array.isArray(first); first = first[0]) shape.push(first.length);
  if (shape.length > MAX_NESTING)
    throw new ServingError('INPUT_SHAPE', `input ${quote(name)} is nested more than ${MAX_NESTING} deep; flatten it`);

  const path: number[] = [];
  const check = (list: readonly unknown[], depth: number): void => {
    const size = shape[depth];
    for (let index = 0; index < list.length; index++) {
      const item = list[index];
      if (size === undefined && !Array.isArray(item)) continue;
      path[depth - 1] = index;
      if (!Array.isArray(item) || item.length !== size) throw ragged(name, path.slice(0, depth), item, size);
      check(item, depth + 1);
    }
  };
  if (Array.isArray(value)) check(value, 1);
  return shape;
}

function ragged(name: string, path: Shape, item: unknown, size: number | undefined): ServingError {
  const got = Array.isArray(item) ? `a list of ${item.length}` : describeJson(item);
  const first = size === undefined ? 'a single value' : `a list of ${size}`;
  return new ServingError(
    'INPUT_SHAPE',
    `input ${quote(name)} is ragged: [${path.join('][')}] is ${got}, but ${'[0]'.repeat(path.length)} is ${first}; ` +
      'pad the lists to one length and depth, or send them in separate requests',
  );
}

/** Returns the input's full shape, with the axes that the caller omitted put back. */
export function completeShape(config: ModelConfig, input: InputConfig, nesting: Shape): Shape {
  if (allows(config, 'anyShape', 'input', input.name)) return nesting.length > 0 ? nesting : [1];
  const declared = wireShape(config, input);
  const isBatched = config.max_batch_size > 0;
  const invalid = (problem: string) =>
    new ServingError(
      'INPUT_SHAPE',
      `input ${quote(input.name)} of model ${quote(config.name)} takes ` +
        `[${(isBatched ? ['batch', ...input.dims] : declared).join(', ')}], got ${problem}`,
    );
  if (isBatched && nesting[0] === 0) throw invalid('an empty list; send at least one row');

  const [shape, other] = readingsOf(nesting, declared);
  if (shape && !other) return shape;
  const got = nesting.length === 0 ? 'a single value' : `lists of shape ${formatShape(nesting)}`;
  const inFull = declared.length === 1 ? 'one flat list' : `lists nested ${declared.length} deep`;
  if (shape && other)
    throw invalid(`${got}, which could mean ${formatShape(shape)} or ${formatShape(other)}; send ${inFull}`);
  const innermost = declared.at(-1) as number;
  throw invalid(`${got}; send ${inFull}${innermost === -1 ? '' : `, with ${plural(innermost, 'value')} in each`}`);
}

/** Lists the different shapes that fit the declaration, and that the nesting could stand for. */
function readingsOf(nesting: Shape, declared: Shape): Shape[] {
  if (shapesAgree(nesting, declared)) return [nesting];
  if (nesting.length === 0) return Math.abs(elementCount(declared)) === 1 ? [declared.map(() => 1)] : [];
  // An empty list hides the sizes of the axes below it.
  const padded = [...nesting, ...declared.slice(nesting.length).map((size) => Math.max(size, 0))];
  if (nesting.at(-1) === 0 && shapesAgree(padded, declared)) return [padded];

  const found = new Map<string, Shape>();
  const extend = (shape: Shape, used: number): void => {
    const [size, next] = [declared[shape.length], nesting[used]];
    if (size === undefined) {
      if (next === undefined) found.set(shape.join(), shape);
      return;
    }
    if (next !== undefined && (size === -1 || size === next)) extend([...shape, next], used + 1);
    // A dynamic first axis counts as the batch even with max_batch_size 0, since exported models declare it so.
    if (size === 1 || (size === -1 && shape.length === 0)) extend([...shape, 1], used);
  };
  extend([], 0);
  return [...found.values()];
}
