// Splits TypeScript or JavaScript into tokens, which are enough for what we read from a step, so it needs no parser.

export interface Token {
  readonly kind: 'string' | 'code';
  readonly text: string;
  /** The offset at which the token begins in the source. */
  readonly index: number;
}

const QUOTED = String.raw`"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'|\x60[^\x60]*\x60`;

/** Matches a comment, a string, or one word or operator. */
const TOKEN = new RegExp(String.raw`//.*|/\*[^]*?\*/|(${QUOTED})|([\w$]+|===?|\S)`, 'g');

export function tokenize(source: string): Token[] {
  return [...source.matchAll(TOKEN)].flatMap(({ 1: quoted, 2: code, index }): Token[] => {
    if (code) return [{ kind: 'code', text: code, index }];
    if (!quoted) return [];
    const isInterpolated = /^`.*\$\{/s.test(quoted);
    return [{ kind: isInterpolated ? 'code' : 'string', text: quoted.slice(1, -1), index }];
  });
}

export function isCode(token: Token | undefined, ...texts: string[]): boolean {
  return token?.kind === 'code' && texts.includes(token.text);
}

/** The comma-separated parts from `start` up to the bracket that closes them. */
export function argumentsAt(tokens: readonly Token[], start: number): Token[][] {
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
