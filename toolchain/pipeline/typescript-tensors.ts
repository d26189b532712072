// Reads the tensors of a step in TypeScript or JavaScript from its tokens. Nothing is run.

import { argumentsAt, isCode, type Token, tokenize } from '../../core/formats/javascript/tokens';
import type { Port } from './ports';
import type { ScriptTensors } from './python-tensors';

export function typescriptTensors(source: string): ScriptTensors {
  const tokens = tokenize(source);
  return { inputs: inputsOf(tokens), outputs: outputsOf(tokens) };
}

function follows(tokens: readonly Token[], index: number, ...texts: string[]): boolean {
  return texts.every((text, offset) => isCode(tokens[index + offset], text));
}

function literalOf([only, ...others]: readonly Token[] = []): string | undefined {
  return only?.kind === 'string' && others.length === 0 ? only.text : undefined;
}

/** Each `inputs.get('name', 'TYPE')`. An input whose presence the code tests for is optional. */
function inputsOf(tokens: readonly Token[]): Port[] {
  const argumentsOf = (...callee: string[]) =>
    tokens.flatMap((_token, index) =>
      follows(tokens, index, ...callee, '(') ? [argumentsAt(tokens, index + callee.length + 1).map(literalOf)] : [],
    );
  const [reads, tested] = [argumentsOf('inputs', '.', 'get'), argumentsOf('names', '.', 'includes').flat()];
  const ports = new Map<string, Port>();
  for (const [name, datatype] of reads) {
    if (name === undefined) return [];
    const datatypes = datatype ? [datatype] : ports.get(name)?.datatypes;
    ports.set(name, { name, datatypes, isOptional: tested.includes(name) });
  }
  return [...ports.values()];
}

/** The members of the returned objects that hold tensors. Only one that every such object has can be promised. */
function outputsOf(tokens: readonly Token[]): Port[] {
  const objects = tokens.flatMap((_token, index) => {
    const opening = [
      ['return', '{'],
      ['=', '>', '(', '{'],
    ].find((texts) => follows(tokens, index, ...texts));
    return opening ? [argumentsAt(tokens, index + opening.length).filter(({ length }) => length > 0)] : [];
  });
  const [first = [], ...others] = objects
    .map((members) => members.map((member) => portOf(member, tokens)))
    .filter((ports) => ports.some((port) => port?.isTensor));
  if (first.includes(undefined)) return [];
  return first.flatMap((port) => {
    const twins = others.map((ports) => ports.find((each) => each?.name === port?.name));
    if (!port || twins.includes(undefined)) return [];
    const isAgreed = twins.every((twin) => String(twin?.shape) === String(port.shape));
    return { name: port.name, datatypes: port.datatypes, shape: isAgreed ? port.shape : undefined };
  });
}

/** Reads `name: value` or a lone `name`. It returns undefined for a spread or a computed key. */
function portOf(
  [key, colon, ...value]: readonly Token[],
  tokens: readonly Token[],
): (Port & { isTensor: boolean }) | undefined {
  if (!key || (colon && !isCode(colon, ':'))) return undefined;
  const written = colon ? value : [key];
  const assignment =
    written.length === 1
      ? tokens.findIndex((_token, index) => follows(tokens, index, written[0]?.text ?? '', '='))
      : -1;
  const expression = assignment < 0 ? written : tokens.slice(assignment + 2);
  if (follows(expression, 0, 'tensor', '(')) {
    const [datatype, shape = []] = argumentsAt(expression, 2);
    const literal = literalOf(datatype);
    return { name: key.text, isTensor: true, datatypes: literal ? [literal] : undefined, shape: shapeOf(shape) };
  }
  const [head = []] = argumentsAt(expression, 0);
  const end = head.findIndex((token) => isCode(token, ';'));
  const read = head
    .slice(0, end < 0 ? undefined : end)
    .findIndex((_token, index) => follows(head, index, 'inputs', '.', 'get', '('));
  const isInput = read === 0 || read === 2;
  const datatype = isInput ? literalOf(argumentsAt(head, read + 4)[1]) : undefined;
  return { name: key.text, isTensor: isInput, datatypes: datatype ? [datatype] : undefined };
}

/** A list that is written out gives the rank, and each plain number after the rows gives a size. */
function shapeOf(tokens: readonly Token[]): number[] | undefined {
  const sizes =
    isCode(tokens[0], '[') && isCode(tokens.at(-1), ']')
      ? argumentsAt(tokens, 1).filter(({ length }) => length > 0)
      : [];
  if (sizes.length === 0 || sizes.some(([first]) => isCode(first, '.'))) return undefined;
  return sizes.map(([first, ...rest], axis) => (axis > 0 && rest.length === 0 && Number(first?.text)) || -1);
}
