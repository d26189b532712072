import { quote } from '../core/text';

/**
 * How an answer departs from the expected one, if it does. JSON may have more fields than are expected, and its numbers
 * may differ by the tolerance. Any other text need only occur in the answer.
 */
export function departureFrom(expected: string, answer: string, tolerance: number): string | undefined {
  const [wanted, got] = [parsed(expected), parsed(answer)];
  if (typeof wanted === 'object' && got !== undefined) return difference(wanted, got, tolerance, 'the answer');
  if (typeof wanted === 'number' && typeof got === 'number') return difference(wanted, got, tolerance, 'the answer');
  return answer.includes(expected) ? undefined : `the answer is ${quote(answer)}, which lacks ${quote(expected)}`;
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Such as the tensors of an answer, of which only some may be expected. */
function isNamedList(value: object): value is { name: string }[] {
  return Array.isArray(value) && value.length > 0 && value.every((each) => typeof each?.name === 'string');
}

function difference(wanted: unknown, got: unknown, tolerance: number, path: string): string | undefined {
  const shown = (value: unknown) => (value === undefined ? 'absent' : JSON.stringify(value).slice(0, 200));
  const mismatch = () => `${path} is ${shown(got)}, and ${shown(wanted)} was expected`;
  if (typeof wanted === 'number' && typeof got === 'number')
    return Math.abs(wanted - got) <= tolerance * Math.max(1, Math.abs(wanted)) ? undefined : mismatch();
  if (typeof wanted !== 'object' || wanted === null || typeof got !== 'object' || got === null)
    return wanted === got ? undefined : mismatch();
  if (isNamedList(wanted) && Array.isArray(got)) {
    const differences = wanted.map((each) =>
      difference(
        each,
        got.find((other) => other?.name === each.name),
        tolerance,
        `${path}[${quote(each.name)}]`,
      ),
    );
    return differences.find((found) => found);
  }
  if (Array.isArray(wanted) && !(Array.isArray(got) && got.length === wanted.length)) return mismatch();
  for (const [key, value] of Object.entries(wanted)) {
    const inner = Array.isArray(wanted) ? `${path}[${key}]` : `${path}.${key}`;
    const found = difference(
      value,
      (got as Record<string, unknown>)[key],
      tolerance,
      inner.replace(/^the answer\./, ''),
    );
    if (found) return found;
  }
  return undefined;
}
