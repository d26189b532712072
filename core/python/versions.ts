import { packageNameOf } from './requirements';

/** Compares the release numbers only, so that `2.13.0+cpu` is 2.13. */
export function isAtLeast(version: string, least: string): boolean {
  const [have, want] = [version, least].map((text) => /^[\d.]*/.exec(text)?.[0].split('.').map(Number) ?? []);
  const differences = want?.map((number, index) => (have?.[index] ?? 0) - number);
  return (differences?.find((difference) => difference !== 0) ?? 0) >= 0;
}

export function majorOf(version: string): number {
  return Number.parseInt(version, 10);
}

/**
 * The version that a requirement pins. For `==2.13.*` and `~=2.13.0` that is the fixed part, and `==2.*` is too open to
 * count.
 */
export function pinOf(line: string): string | undefined {
  const [requirement = ''] = line.split(';');
  if (/==\s*\d+\.\*/.test(requirement)) return undefined;
  const exact = /===?\s*(\d[\w.+]*?)(\.\*)?\s*(,|--|$)/.exec(requirement)?.[1];
  return exact ?? /~=\s*(\d+\.\d+)\.\d/.exec(requirement)?.[1];
}

/** Whether a version meets each of a requirement's specifiers, by its release numbers. Markers are not evaluated. */
export function allows(line: string, version: string): boolean {
  const [requirement = ''] = line.split(';');
  return [...requirement.matchAll(/(===?|[!~<>]=|[<>])\s*(\d+(?:\.\d+)*)(\.\*)?/g)].every(
    ([, operator, bound = '', wildcard]) => {
      const [above, below] = [isAtLeast(version, bound), isAtLeast(bound, version)];
      const startsWith = (prefix: string) => `${version}.0.0.`.startsWith(`${prefix}.`);
      const isEqual = wildcard ? startsWith(bound) : above && below;
      if (operator === '~=') return above && startsWith(bound.replace(/\.\d+$/, ''));
      return { '!=': !isEqual, '>=': above, '<=': below, '>': !below, '<': !above }[operator ?? ''] ?? isEqual;
    },
  );
}

/** The version of each package in the output of `pip freeze`. */
export function parseFreeze(listing: string): Map<string, string> {
  return new Map(
    listing.split('\n').flatMap((line) => {
      const name = packageNameOf(line);
      return name ? [[name, pinOf(line) ?? ''] as const] : [];
    }),
  );
}
