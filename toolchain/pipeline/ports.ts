// A port is one input or output of a step, with as much of its type as is known so far.

import { failWith } from '../../core/base/findings';
import { quote, suggest } from '../../core/base/text';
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

/**
 * Applies `inputTypes` or `outputTypes` to the ports that were read from a step's files. Where those files left the
 * names in doubt, the declared ones replace them.
 */
export function withDeclared(
  spec: StepSpec,
  kind: 'input' | 'output',
  read: readonly Port[],
  areNamesCertain: boolean,
): Port[] {
  const declared = Object.entries(spec[`${kind}Types`] ?? {}).map(([name, text]) => parsePort(spec, name, text));
  const names = read.map(({ name }) => name);
  const unknown = declared.find(({ name }) => !names.includes(name));
  if (unknown && !areNamesCertain) return declared;
  if (unknown)
    refuse(spec, `${kind}Types names ${quote(unknown.name)}, which is not an ${kind}`, suggest(unknown.name, names));
  if (read.length === 0)
    refuse(
      spec,
      `its ${kind}s cannot be read from its files`,
      `give ${kind}Types, as in { ${kind === 'input' ? 'x' : 'y'}: 'FP32[-1, 10]' }`,
    );
  return read.map((port) => {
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
  if (!DATATYPES.includes(datatype)) refuse(spec, `${quote(type)} is not a datatype`, suggest(type, DATATYPES));
  return { name, datatypes: [datatype], shape };
}

export function refuse(spec: StepSpec, cause: string, fix: string): never {
  return failWith('PIPELINE_INVALID', { file: spec.path }, `step ${quote(spec.name)}: ${cause}`, fix);
}
