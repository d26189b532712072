import { type ErrorCode, messageOf, ServingError } from '../../core/errors';

/** A number that `JSON.parse` cannot give: NaN, an infinity or a long integer. It holds the text that was sent. */
export interface ExactNumber {
  readonly [EXACT]: string;
}

const EXACT = '\0exact';

// Strings are matched so that what is inside them is skipped. An unclosed one matches too, which keeps this linear.
const STRING_OR_SPECIAL_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|(?<![\w.+-])(-?Infinity|NaN|-?[1-9]\d{15,19})(?![\w.])/g;
const MAY_LOSE_DIGITS = /(?<![\d.])\d{16}/;

/**
 * Parses JSON as tensor clients write it: Python emits bare NaN and Infinity, and 64-bit integers must stay exact.
 * Such numbers come back as `ExactNumber`.
 */
export function parseJson(text: string, mayHaveLongs = /INT64|"parameters"/.test(text)): unknown {
  if (!(mayHaveLongs && MAY_LOSE_DIGITS.test(text))) {
    try {
      return JSON.parse(text);
    } catch {
      // It may only have NaN or Infinity in it.
    }
  }
  const marker = JSON.stringify(EXACT);
  try {
    return JSON.parse(
      text.replace(STRING_OR_SPECIAL_NUMBER, (match, number) => (number ? `{${marker}:"${number}"}` : match)),
    );
  } catch (error) {
    throw new ServingError('REQUEST_MALFORMED', `the request is not valid JSON: ${messageOf(error)}`);
  }
}

/** The text of an `ExactNumber`, or undefined for any other value. */
export function exactText(value: unknown): string | undefined {
  const text = (value as Partial<ExactNumber> | null | undefined)?.[EXACT];
  return typeof text === 'string' && /^(-?Infinity|NaN|-?\d+)$/.test(text) ? text : undefined;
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

/** A short rendering of what a caller sent, for an error message. */
export function describeJson(value: unknown): string {
  if (value === undefined) return 'nothing';
  if (Array.isArray(value))
    return value.length <= 8 && value.every((item) => typeof item !== 'object') ? cut(value) : 'an array';
  return isObject(value) ? 'an object' : (exactText(value) ?? cut(value));
}

function cut(value: unknown): string {
  const text = typeof value === 'number' ? String(value) : JSON.stringify(value);
  return text.length > 60 ? `${text.slice(0, 60)}...` : text;
}
