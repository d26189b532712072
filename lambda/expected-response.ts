import { quote } from '../core/base/text';

/**
 * Describes how a response differs from the expected one, if it does. JSON may have more fields than are expected,
 * and its numbers may differ by the tolerance. Any other text need only occur in the response.
 */
export function describeMismatch(expectedText: string, response: string, tolerance: number): string | undefined {
  const [expected, actual] = [parsed(expectedText), parsed(response)];
  if (typeof expected === 'object' && actual !== undefined)
    return difference(expected, actual, tolerance, 'the response');
  if (typeof expected === 'number' && typeof actual === 'number')
    return difference(expected, actual, tolerance, 'the response');
  return response.includes(expectedText)
    ? undefined
    : `the response is ${quote(response)}, which lacks ${quote(expectedText)}`;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * A list of named items, such as a response's tensors, is matched by name, so that a user may expect only some of them.
 */
function isNamedList(value: object): value is { name: string }[] {
  return Array.isArray(value) && value.length > 0 && value.every((each) => typeof each?.name === 'string');
}

function difference(expected: unknown, actual: unknown, tolerance: number, path: string): string | undefined {
  const shown = (value: unknown) => (value === undefined ? 'absent' : JSON.stringify(value).slice(0, 200));
  const mismatch = () => `${path} is ${shown(actual)}, and ${shown(expected)} was expected`;
  if (typeof expected === 'number' && typeof actual === 'number')
    return Math.abs(expected - actual) <= tolerance * Math.max(1, Math.abs(expected)) ? undefined : mismatch();
  if (typeof expected !== 'object' || expected === null || typeof actual !== 'object' || actual === null)
    return expected === actual ? undefined : mismatch();
  if (isNamedList(expected) && Array.isArray(actual)) {
    const differences = expected.map((each) =>
      difference(
        each,
        actual.find((other) => other?.name === each.name),
        tolerance,
        `${path}[${quote(each.name)}]`,
      ),
    );
    return differences.find((found) => found);
  }
  if (Array.isArray(expected) && !(Array.isArray(actual) && actual.length === expected.length)) return mismatch();
  for (const [key, value] of Object.entries(expected)) {
    const inner = Array.isArray(expected) ? `${path}[${key}]` : `${path}.${key}`;
    const found = difference(
      value,
      (actual as Record<string, unknown>)[key],
      tolerance,
      inner.replace(/^the response\./, ''),
    );
    if (found) return found;
  }
  return undefined;
}
