// Finds the `pb_utils.InferenceRequest(model_name=...)` calls of a Python model.

import type { SyntaxNode } from '@lezer/common';
import type { CallScan, CallSyntax } from '../../model/calls';
import { PythonSource } from '../../python/source';

export const PYTHON_CALLS: CallSyntax = {
  sourceFiles: /\.py$/,
  keyword: 'InferenceRequest',
  isCertain: true,
  isPython: true,
  scan: (source) => scanCalls(new PythonSource(source)),
};

function scanCalls(source: PythonSource): CallScan {
  const strings: string[] = [];
  /** The `model_name` argument of each call, which is undefined where it is not given by keyword. */
  const calls: (SyntaxNode | undefined)[] = [];
  /** Every value that follows `name =`, whether in an assignment, a keyword argument or a default. */
  const assigned = new Map<string, SyntaxNode[]>();
  for (const cursor = source.tree.cursor(); cursor.next(); ) {
    if (cursor.name.endsWith('String')) strings.push(...[literalOf(source, cursor.node) ?? []].flat());
    if (cursor.name === 'AssignOp') {
      const { prevSibling: target, nextSibling: value } = cursor.node;
      if (target && value) assigned.set(source.textOf(target), [...(assigned.get(source.textOf(target)) ?? []), value]);
    }
    if (cursor.name === 'ArgList' && isRequest(source, cursor.node.prevSibling)) {
      const sign = cursor.node
        .getChildren('AssignOp')
        .find(({ prevSibling }) => source.textOf(prevSibling) === 'model_name');
      calls.push(sign?.nextSibling ?? undefined);
    }
  }

  const targetsOf = (argument: SyntaxNode | undefined) => {
    const values = argument && (assigned.get(source.textOf(argument)) ?? [argument]);
    const targets = values?.flatMap((value) => {
      const name = isInTuple(value) ? undefined : literalOf(source, value);
      return name === undefined ? [] : { name, line: source.lineOf(value) };
    });
    return targets?.length === values?.length ? targets : undefined;
  };
  const targets = calls.map(targetsOf);
  return { targets: targets.flatMap((each) => each ?? []), hasComputedTarget: targets.includes(undefined), strings };
}

function isRequest(source: PythonSource, callee: SyntaxNode | null): boolean {
  const name = callee?.name === 'MemberExpression' ? callee.lastChild : callee;
  return callee?.parent?.name === 'CallExpression' && source.textOf(name) === 'InferenceRequest';
}

/** In `a, b = 'x', 'y'`, the string that follows the equals sign is not the value of the name before it. */
function isInTuple({ parent }: SyntaxNode): boolean {
  return parent?.name === 'AssignStatement' && parent.getChild(',') !== null;
}

/** The content of a string literal. Undefined for any other node, and for an f-string with a value in it. */
function literalOf(source: PythonSource, node: SyntaxNode): string | undefined {
  if (node.name !== 'String' && (node.name !== 'FormatString' || node.getChild('FormatReplacement'))) return undefined;
  const text = source.textOf(node);
  const [opening = '', quotes = ''] = /^[a-z]*("""|'''|["'])/i.exec(text) ?? [];
  return text.slice(opening.length, -quotes.length);
}
