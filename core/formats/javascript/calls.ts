// Finds the `.call('model', ...)` expressions of a step.

import { lineAt } from '../../base/text';
import type { CallSyntax } from '../../model/calls';
import { argumentsAt, isCode, type Token, tokenize } from './tokens';

export const JAVASCRIPT_CALLS: CallSyntax = {
  sourceFiles: /\.[cm]?[jt]s$/,
  keyword: 'call',
  // Any object may have a method of that name.
  isCertain: false,
  isPython: false,
  scan(source) {
    const tokens = tokenize(source);
    const calls = firstArguments(tokens).map((target) => valuesOf(target, tokens));
    return {
      targets: calls.flatMap((names = []) =>
        names.map(({ text, index }) => ({ name: text, line: lineAt(source, index) })),
      ),
      hasComputedTarget: calls.includes(undefined),
      strings: tokens.filter((token) => token.kind === 'string').map((token) => token.text),
    };
  },
};

/** The first argument of each `.call(...)`. */
function firstArguments(tokens: readonly Token[]): Token[][] {
  return tokens.flatMap((token, index) =>
    isCode(token, 'call') && isCode(tokens[index + 1], '(') ? argumentsAt(tokens, index + 2).slice(0, 1) : [],
  );
}

/** The string literals that an expression can evaluate to, or undefined where only running the code would tell. */
function valuesOf(expression: readonly Token[], tokens: readonly Token[]): Token[] | undefined {
  const [only] = expression;
  if (!only || expression.length > 1) return undefined;
  if (only.kind === 'string') return [only];
  const assignments = tokens.flatMap((token, index) =>
    isCode(token, only.text) && isCode(tokens[index + 1], '=') ? [tokens.slice(index + 2, index + 4)] : [],
  );
  const plain = assignments.every(([value, next]) => value?.kind === 'string' && !isCode(next, '+', '%', 'if'));
  return assignments.length > 0 && plain ? assignments.flatMap(([value]) => value ?? []) : undefined;
}
