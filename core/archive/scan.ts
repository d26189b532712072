export type Language = 'python' | 'javascript';

interface Token {
  readonly kind: 'string' | 'code';
  readonly text: string;
  /** Where it begins in the source. */
  readonly index: number;
}

const QUOTED = String.raw`"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'`;

export const PYTHON_TOKEN = String.raw`#.*|([rRbBuUfF]{0,2})("""(?:[^\\]|\\[^])*?"""|'''(?:[^\\]|\\[^])*?'''|${QUOTED})|([\w.]+|==|\S)`;

/** Each matches a comment, a string with its prefix, or one piece of code. That is all it takes to find names. */
const TOKEN_PATTERNS: Record<Language, RegExp> = {
  python: new RegExp(PYTHON_TOKEN, 'g'),
  javascript: new RegExp(String.raw`//.*|/\*[^]*?\*/|()(${QUOTED}|\x60[^\x60]*\x60)|([\w$]+|===?|\S)`, 'g'),
};

function tokenize(source: string, language: Language): Token[] {
  return [...source.matchAll(TOKEN_PATTERNS[language])].flatMap(({ 1: prefix, 2: quoted, 3: code, index }): Token[] => {
    if (code) return [{ kind: 'code', text: code, index }];
    if (!quoted) return [];
    const interpolated = /f/i.test(prefix ?? '') ? quoted.includes('{') : /^`.*\$\{/s.test(quoted);
    const quoteLength = /^("""|''')/.test(quoted) ? 3 : 1;
    return [{ kind: interpolated ? 'code' : 'string', text: quoted.slice(quoteLength, -quoteLength), index }];
  });
}

export interface CodeScan {
  /** The model names that calls spell out, directly or through a variable that only ever holds such names. */
  readonly targets: { readonly name: string; readonly line: number }[];
  /** Whether some call works its target out while it runs. */
  readonly hasComputedTarget: boolean;
  readonly strings: string[];
}

/** Finds the models that source code calls, without running it. */
export function scanCode(source: string, language: Language): CodeScan {
  const tokens = tokenize(source, language);
  const calls = (language === 'python' ? pythonTargets(tokens) : javascriptTargets(tokens)).map((target) =>
    valuesOf(target, tokens),
  );
  return {
    targets: calls.flatMap((names = []) =>
      names.map(({ text, index }) => ({ name: text, line: source.slice(0, index).split('\n').length })),
    ),
    hasComputedTarget: calls.includes(undefined),
    strings: tokens.filter((token) => token.kind === 'string').map((token) => token.text),
  };
}

function isCode(token: Token | undefined, ...texts: string[]): boolean {
  return token?.kind === 'code' && texts.includes(token.text);
}

/** The `model_name` argument of each `InferenceRequest(...)`. It is empty where that is not given by keyword. */
function pythonTargets(tokens: readonly Token[]): Token[][] {
  return tokens.flatMap((token, index) => {
    if (token.kind !== 'code' || !/(^|\.)InferenceRequest$/.test(token.text) || !isCode(tokens[index + 1], '('))
      return [];
    const named = argumentsAt(tokens, index + 2).find(([key, sign]) => isCode(key, 'model_name') && isCode(sign, '='));
    return [named?.slice(2) ?? []];
  });
}

/** The first argument of each `.call(...)`. */
function javascriptTargets(tokens: readonly Token[]): Token[][] {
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

/** The strings that an expression can be, or undefined where that takes running it. */
function valuesOf(expression: readonly Token[], tokens: readonly Token[]): Token[] | undefined {
  const [only] = expression;
  if (!only || expression.length > 1) return undefined;
  if (only.kind === 'string') return [only];
  const assignments = tokens.flatMap((token, index) =>
    isCode(token, only.text) && isCode(tokens[index + 1], '=') ? [tokens.slice(index + 2, index + 4)] : [],
  );
  const plain = assignments.every(
    ([value, next]) => value?.kind === 'string' && !isCode(next, '+', '%', 'if', '.format'),
  );
  return assignments.length > 0 && plain ? assignments.flatMap(([value]) => value ?? []) : undefined;
}
