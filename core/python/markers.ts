// Reads the markers that limit a requirement to some versions of Python, which Poetry writes on every line.
import { allows } from './versions';

const PYTHON_CLAUSE = /^python_(?:full_)?version\s*([<>=!~]=?)\s*["']([\d.*]+)["']$/;

/** Whether a line applies on a Python such as 3.10. It is undefined if its marker asks about anything else. */
export function appliesOn(line: string, python: string): boolean | undefined {
  const clauses = line.split(';')[1]?.split(/\band\b/) ?? [];
  const verdicts = clauses.map((clause) => {
    const [, operator, version] = PYTHON_CLAUSE.exec(clause.trim()) ?? [];
    return operator ? allows(operator + version, clause.includes('full') ? `${python}.99` : python) : undefined;
  });
  return verdicts.includes(undefined) ? undefined : verdicts.every(Boolean);
}

/** Leaves out each Python on which a file that was exported for other versions would install next to nothing. */
export function pythonsFor(lines: readonly string[], pythons: readonly string[]): string[] {
  const countOn = (python: string) => lines.filter((line) => appliesOn(line, python) !== false).length;
  const most = Math.max(...pythons.map(countOn));
  return pythons.filter((python) => countOn(python) * 2 >= most);
}
