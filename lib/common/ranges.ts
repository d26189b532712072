// Range checks for numeric props. An unresolved token passes, because its value is known only at deployment.
import { type Duration, type Size, Token } from 'aws-cdk-lib';

function checked<T extends number | undefined>(
  prop: string,
  value: T,
  isValid: (value: number) => boolean,
  expected: string,
): T {
  if (value === undefined || Token.isUnresolved(value) || (typeof value === 'number' && isValid(value))) return value;
  throw new Error(`${prop} is ${value}; it must be ${expected}`);
}

export function wholeWithin<T extends number | undefined>(
  prop: string,
  value: T,
  minimum: number,
  maximum = Number.POSITIVE_INFINITY,
): T {
  const range = Number.isFinite(maximum) ? ` from ${minimum} to ${maximum}` : `, ${minimum} or more`;
  return checked(
    prop,
    value,
    (each) => Number.isInteger(each) && each >= minimum && each <= maximum,
    `a whole number${range}`,
  );
}

export function positive<T extends number | undefined>(prop: string, value: T): T {
  return checked(prop, value, (each) => each > 0 && Number.isFinite(each), 'a number above 0');
}

export function percentage<T extends number | undefined>(prop: string, value: T): T {
  return checked(prop, value, (each) => each > 0 && each <= 100, 'a percentage above 0 and at most 100');
}

/** For a size that the checks compare with an archive, and that therefore cannot be a token. */
export function knownMebibytes(prop: string, size: Size | undefined): number | undefined {
  if (size === undefined) return undefined;
  if (typeof size?.toBytes !== 'function') throw new Error(`${prop} must be a Size, as in Size.gibibytes(2)`);
  return known(prop, size.isUnresolved() ? undefined : size.toBytes() / 2 ** 20);
}

export function known(prop: string, value: number | undefined): number {
  if (value !== undefined && !Token.isUnresolved(value)) return value;
  throw new Error(`${prop} decides other values, so it must be known at synthesis; pass a plain number`);
}

export function secondsWithin(
  prop: string,
  duration: Duration | undefined,
  minimum: number,
  maximum: number,
): number | undefined {
  if (duration === undefined) return undefined;
  if (typeof duration.toSeconds !== 'function')
    throw new Error(`${prop} must be a Duration, as in Duration.minutes(10)`);
  return wholeWithin(`${prop} in seconds`, duration.toSeconds({ integral: false }), minimum, maximum);
}
