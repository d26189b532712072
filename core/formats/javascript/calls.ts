// Finds the `.call('model', ...)` expressions of a step. Tokens are enough for that, so TypeScript needs no parser.

import { lineAt } from '../../base/text';
import type { CallSyntax } from '../../model/calls';

interface Token {
  readonly kind: 'string' | 'code';
  readonly text: string;
  /** The offset at which the token begins in the source. */
  readonly index: number;
}

const QUOTED = String.raw`"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'|\x60[^\x60]*\x60`;

/** Matches a comment, a string, or one word or operator. */
const TOKEN = new RegExp(String.raw`//.*|/\*[^]*?\*/|(${QUOTED})|([\w$]+|===?|\S)`, 'g');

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

function tokenize(source: string): Token[] {
  return [...source.matchAll(TOKEN)].flatMap(({ 1: quoted, 2: code, index }): Token[] => {
    if (code) return [{ kind: 'code', text: code, index }];
    if (!quoted) return [];
    const isInterpolated = /^`.*\$\{/s.test(quoted);
    return [{ kind: isInterpolated ? 'code' : 'string', text: quoted.slice(1, -1), index }];
  });
}

function isCode(token: Token | undefined, ...texts: string[]): boolean {
  return token?.kind === 'code' && texts.includes(token.text);
}

/** The first argument of each `.call(...)`. */
function firstArguments(tokens: readonly Token[]): Token[][] {
  return tokens.flatMap((token, index) =>
    isCode(token, 'call') && isCode(tokens[index + 1], '(') ? argumentsAt(tokens, index + 2).slice(0, 1) : [],
  );
}

function argumentsAt(tokens: readonly Token[], start: number): Token[][] {
  const found: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens.slice(start)) {
    if (isCode(token, '(', '[', '{')) depth++;
    if (isCode(token, ')', ']', '}') && depth-- === 0) break;
    if (depth === 0 && isCode(token, ',')) found.push([]);
    else found.at(-1)?.push(token);
  }
  return found;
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
