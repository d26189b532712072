import { type ErrorCode, messageOf, ServingError } from '../../core/base/errors';
import { Ascii } from './ascii';

/**
 * The original text of a number that `JSON.parse` would lose: NaN, an infinity, a long integer, or 2.0 as opposed to 2.
 */
export interface ExactNumber {
  readonly [EXACT]: string;
}

const JSON_LIMITS = { depth: 100, parts: 2 ** 22, values: 2 ** 25 };

const EXACT = '\0exact';

/** Matches a long integer, or a member's value such as 2.0, which a Python model must see as a float. */
const MAY_LOSE_PRECISION = /(?<![\d.])\d{16}|:\s?-?\d+\.0\s*[,}]/;
const QUOTE_OR_EXACT_NUMBER =
  /"|(?<![\w.+-])(?:-?Infinity|NaN|-?[1-9]\d{15,19}|(?<=:\s?)-?(?:0|[1-9]\d*)\.0)(?![\w.])/g;

/**
 * Parses JSON as tensor clients write it: Python emits bare NaN and Infinity, and 64-bit integers must stay exact. Such
 * numbers come back as `ExactNumber`. `needsExactNumbers` skips the search in bodies that hold only floats.
 */
export function parseJson(text: string, needsExactNumbers = mentionsExactNumbers(text)): unknown {
  checkBounds(text);
  if (!(needsExactNumbers && MAY_LOSE_PRECISION.test(text))) {
    try {
      return JSON.parse(text);
    } catch {
      // The text may be valid apart from a NaN or an Infinity, which the second attempt handles.
    }
  }
  try {
    return JSON.parse(markExactNumbers(text));
  } catch (error) {
    throw new ServingError('REQUEST_MALFORMED', `the request is not valid JSON: ${messageOf(error)}`, { cause: error });
  }
}

export function mentionsExactNumbers(text: string): boolean {
  return /INT64|"parameters"/.test(text);
}

/** Lists the keys of the object in a valid JSON text, with the repeated ones that `JSON.parse` drops. */
export function topLevelKeys(text: string): string[] {
  const keys: string[] = [];
  const [pattern, colon] = [/["{}]/g, /\s*:/y];
  let depth = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (match[0] !== '"') {
      depth += match[0] === '{' ? 1 : -1;
      continue;
    }
    const end = endOfString(text, pattern.lastIndex) + 1;
    pattern.lastIndex = end;
    colon.lastIndex = end;
    if (depth === 1 && colon.test(text)) keys.push(JSON.parse(text.slice(match.index, end)));
  }
  return keys;
}

/** Rejects oversized JSON before it is parsed, because each array or string takes many times its text in memory. */
function checkBounds(text: string): void {
  // A text with few brackets cannot be deeply nested, so most requests skip the full scan.
  if (text.length < JSON_LIMITS.parts && countUpTo(text, '[') + countUpTo(text, '{') <= JSON_LIMITS.depth) return;
  let [depth, parts, commas] = [0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === Ascii.Comma) commas++;
    else if (code === Ascii.CloseBracket || code === Ascii.CloseBrace) depth--;
    else if (code === Ascii.Quote) at = endOfString(text, at + 1);
    else if (code !== Ascii.OpenBracket && code !== Ascii.OpenBrace) continue;
    else if (++depth > JSON_LIMITS.depth)
      throw new ServingError(
        'REQUEST_MALFORMED',
        `the request is nested more than ${JSON_LIMITS.depth} deep; flatten its data`,
      );
    if (code !== Ascii.Comma) parts++;
  }
  if (parts > JSON_LIMITS.parts || commas > JSON_LIMITS.values)
    throw new ServingError(
      'REQUEST_TOO_LARGE',
      `the JSON has over ${JSON_LIMITS.parts} strings and brackets, or ${JSON_LIMITS.values} values; send binary tensors`,
    );
}

/** Counts a bracket's occurrences, and stops as soon as the count exceeds the depth limit. */
function countUpTo(text: string, bracket: string): number {
  let count = 0;
  for (let at = text.indexOf(bracket); at >= 0 && count <= JSON_LIMITS.depth; at = text.indexOf(bracket, at + 1))
    count++;
  return count;
}

/** Finds a string's closing quote with a loop, because a regular expression overflows the stack on a long string. */
function endOfString(text: string, start: number): number {
  let end = start;
  while (end < text.length && text[end] !== '"') end += text[end] === '\\' ? 2 : 1;
  return end;
}

function markExactNumbers(text: string): string {
  const pattern = new RegExp(QUOTE_OR_EXACT_NUMBER);
  let [marked, copied] = ['', 0];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (match[0] === '"') {
      pattern.lastIndex = endOfString(text, pattern.lastIndex) + 1;
    } else {
      marked += `${text.slice(copied, match.index)}{${JSON.stringify(EXACT)}:"${match[0]}"}`;
      copied = pattern.lastIndex;
    }
  }
  return marked + text.slice(copied);
}

/** Returns the text of an `ExactNumber`, or undefined for any other value. */
export function exactText(value: unknown): string | undefined {
  const text = (value as Partial<ExactNumber> | null | undefined)?.[EXACT];
  return typeof text === 'string' && /^(-?Infinity|NaN|-?(0|[1-9]\d*)(\.0)?)$/.test(text) ? text : undefined;
}

/** Turns a member's value such as 2.0, which is kept exact in case it is a parameter, into a tensor's element. */
export function withoutPointZero(value: unknown): unknown {
  const text = exactText(value);
  return text?.endsWith('.0') ? Number(text) : value;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && exactText(value) === undefined;
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

export function expected(
  subject: string,
  what: string,
  got: unknown,
  code: ErrorCode = 'REQUEST_MALFORMED',
): ServingError {
  return new ServingError(code, `${subject} must be ${what}, got ${describeJson(got)}`);
}

/** Returns a short rendering of a value that the caller sent, for an error message. */
export function describeJson(value: unknown): string {
  if (value === undefined) return 'nothing';
  if (Array.isArray(value))
    return value.length <= 8 && value.every((item) => typeof item !== 'object') ? truncate(value) : 'an array';
  return isObject(value) ? 'an object' : (exactText(value) ?? truncate(value));
}

function truncate(value: unknown): string {
  const text = typeof value === 'number' ? String(value) : JSON.stringify(value);
  return text.length > 60 ? `${text.slice(0, 60)}...` : text;
}
