import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ModelRequest, Parameters } from '../tensors/inference';
import { exactText, expected, isCount, isObject } from './json';

type Value = Parameters[string];

export function flag(value: unknown, subject: string): boolean {
  if (value !== undefined && typeof value !== 'boolean') throw expected(subject, 'true or false', value);
  return value ?? false;
}

/** Reads the `parameters` of a request, an input or an output. */
export function readParameters(parameters: unknown, owner: string): Parameters {
  if (parameters == null) return {};
  if (!isObject(parameters)) throw expected(`the "parameters" of ${owner}`, 'an object', parameters);
  if ('shared_memory_region' in parameters) {
    throw new ServingError(
      'REQUEST_MALFORMED',
      `${owner} uses shared memory, which is not supported; send its data in the request`,
    );
  }
  const entries = Object.entries(parameters).map(([key, value]) => {
    const digits = exactText(value);
    if (digits && /\d$/.test(digits))
      return [key, Number.isSafeInteger(Number(digits)) && !digits.includes('.') ? Number(digits) : { digits }];
    if (typeof value === 'object' || value === Number.POSITIVE_INFINITY || value === Number.NEGATIVE_INFINITY) {
      throw expected(`parameter ${quote(key)} of ${owner}`, 'a string, a finite number or a boolean', value);
    }
    return [key, value];
  });
  return Object.fromEntries(entries);
}

/** Separates the scheduling parameters of a request from the others, which are passed to the model. */
export function readScheduling(
  all: Parameters,
): Pick<ModelRequest, 'parameters' | 'sequence' | 'priority' | 'timeoutMicroseconds'> {
  const { sequence_id, sequence_start, sequence_end, priority, timeout, ...parameters } = all;
  const reserved = Object.keys(parameters).find((key) => key.startsWith('triton_'));
  if (reserved)
    throw new ServingError(
      'REQUEST_MALFORMED',
      `parameter ${quote(reserved)} begins with triton_, which is reserved; rename it`,
    );

  const idIsText = typeof sequence_id === 'string';
  const id = idIsText
    ? sequence_id
    : (digitsOf(sequence_id, 'sequence_id', 'a string or a whole number, 0 or more') ?? '').replace(/^0$/, '');
  const [start, end] = [flag(sequence_start, 'sequence_start'), flag(sequence_end, 'sequence_end')];
  const count = (value: Value | undefined, key: string) =>
    Number(digitsOf(value, key, 'a whole number, 0 or more')) || undefined;
  return {
    parameters,
    sequence: id || start || end ? { id, idIsText, start, end } : undefined,
    priority: count(priority, 'priority'),
    timeoutMicroseconds: count(timeout, 'timeout'),
  };
}

function digitsOf(value: Value | undefined, key: string, what: string): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value === 'object' && /^\d+(\.0)?$/.test(value.digits)) return value.digits.replace('.0', '');
  if (!isCount(value))
    throw expected(`parameter ${quote(key)}`, what, typeof value === 'object' ? Number(value.digits) : value);
  return String(value);
}

/** Encodes parameters as the members of a JSON object, without its braces. */
export function writeParameters(parameters: Parameters): string[] {
  return Object.entries(parameters).map(
    ([key, value]) => `${JSON.stringify(key)}:${typeof value === 'object' ? value.digits : JSON.stringify(value)}`,
  );
}
