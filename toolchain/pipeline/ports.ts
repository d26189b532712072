// A port is one input or output of a step, with as much of its type as is known so far.

import { failWith } from '../../core/base/findings';
import { nearMatches, quote, suggest } from '../../core/base/text';
import { fitColumn } from '../../core/config/pipeline';
import { formatShape, shapesAgree } from '../../core/config/shapes';
import type { StepSpec } from './spec';

export const FLOATS = ['FP32', 'FP64', 'FP16'];
export const INTEGERS = ['INT64', 'INT32', 'INT16', 'INT8', 'UINT64', 'UINT32', 'UINT16', 'UINT8'];
const DATATYPES = [...FLOATS, ...INTEGERS, 'BF16', 'BOOL', 'BYTES'];

export interface Port {
  readonly name: string;
  /** The datatypes that it may have, of which the first is preferred. It is undefined where nothing tells. */
  datatypes?: readonly string[];
  /** The whole shape, with -1 for the rows and for any other dynamic dimension. It is undefined where nothing tells. */
  shape?: readonly number[];
  /** Set where a model file or a config declares it, so that it cannot adapt to its neighbours. */
  readonly isFixed?: boolean;
  readonly isOptional?: boolean;
  /** For an input that has been joined, the port that feeds it. */
  source?: Port;
}

export function describePort({ datatypes, shape }: Port): string {
  const type = datatypes && (datatypes.length > 3 ? 'numbers' : datatypes.join(' or '));
  return [type, shape && formatShape(shape)].filter(Boolean).join(' ') || 'of any type';
}

/** Says in which respect a tensor that `from` gives cannot be one that `to` takes, if in any. */
export function conflictOf(from: Port, to: Port): 'type' | 'shape' | undefined {
  if (commonDatatypes(from, to)?.length === 0) return 'type';
  return from.shape && to.shape && !shapesAgree(fitColumn(from.shape, to.shape), to.shape) ? 'shape' : undefined;
}

/** Feeds `to` from `from`, which narrows to what `to` takes. */
export function join(from: Port, to: Port): void {
  to.source = from;
  if (from.isFixed) return;
  from.datatypes = commonDatatypes(from, to);
  const taken = to.shape && fitColumn(to.shape, from.shape ?? to.shape);
  from.shape = from.shape?.map((size, axis) => (size === -1 ? (taken?.[axis] ?? -1) : size)) ?? taken;
}

function commonDatatypes({ datatypes: given }: Port, { datatypes: taken }: Port): readonly string[] | undefined {
  return given && taken ? given.filter((each) => taken.includes(each)) : (given ?? taken);
}

/** How far the names that were read from a step's files go: `all` there are, `some` of them, or only `guessed`. */
export type Coverage = 'all' | 'some' | 'guessed';

/** Applies `inputTypes` or `outputTypes` to the ports that were read. Declared names replace guessed ones. */
export function withDeclared(
  spec: StepSpec,
  kind: 'input' | 'output',
  read: readonly Port[],
  coverage: Coverage,
): Port[] {
  const declared = Object.entries(spec[`${kind}Types`] ?? {}).map(([name, text]) => parsePort(spec, name, text));
  const names = read.map(({ name }) => name);
  const added = declared.filter(({ name }) => !names.includes(name));
  if (added.length > 0 && (coverage === 'guessed' || read.length === 0)) return declared;
  const undeclared = names.filter((name) => !declared.some((each) => each.name === name));
  const unknown = added.find(({ name }) => coverage === 'all' || nearMatches(name, undeclared).length > 0);
  if (unknown)
    refuse(spec, `${kind}Types names ${quote(unknown.name)}, which is not an ${kind}`, suggest(unknown.name, names));
  if (read.length === 0)
    refuse(
      spec,
      `its ${kind}s cannot be read from its files`,
      `give ${kind}Types, as in { ${kind === 'input' ? 'x' : 'y'}: 'FP32[-1, 10]' }`,
    );
  for (const datatype of read.flatMap(({ datatypes = [] }) => datatypes)) assertDatatype(spec, datatype);
  return [...read, ...added].map((port) => {
    const own = declared.find(({ name }) => name === port.name);
    if (own && conflictOf(own, port))
      refuse(
        spec,
        `${kind} ${quote(port.name)} is ${describePort(port)} in its file, but ${describePort(own)} in ${kind}Types`,
        'make them agree',
      );
    if (!own || (port.isFixed && port.shape)) return port;
    return { ...port, datatypes: own.datatypes, shape: own.shape ?? port.shape };
  });
}

function parsePort(spec: StepSpec, name: string, text: string): Port {
  const [, type = '', sizes] = /^\s*(\w+)\s*(?:\[(.*)\])?\s*$/.exec(text) ?? [];
  const datatype = type.toUpperCase().replace('TYPE_', '').replace('STRING', 'BYTES');
  const shape = sizes?.split(',').map(Number);
  if (!type || shape?.some((size) => !Number.isInteger(size) || (size < 1 && size !== -1)))
    refuse(
      spec,
      `the type of ${quote(name)} is ${quote(String(text))}`,
      "write a datatype and the whole shape, as in 'FP32[-1, 10]'",
    );
  assertDatatype(spec, datatype);
  return { name, datatypes: [datatype], shape };
}

function assertDatatype(spec: StepSpec, datatype: string): void {
  if (!DATATYPES.includes(datatype)) refuse(spec, `${quote(datatype)} is not a datatype`, suggest(datatype, DATATYPES));
}

export function refuse(spec: StepSpec, cause: string, fix: string): never {
  return failWith('PIPELINE_INVALID', { file: spec.path }, `step ${quote(spec.name)}: ${cause}`, fix);
}
