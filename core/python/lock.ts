// A lock fixes the Python and every package of an environment. It is a constraints file, so pip can read it too.

import { compareText } from '../base/text';
import { parseFreeze } from './versions';

export const LOCK_FILE = 'smserve.lock';

export interface Lock {
  readonly python: string;
  /** A line such as `numpy==1.24.2` for each package, sorted. */
  readonly pins: readonly string[];
}

export function pinsOf(versions: ReadonlyMap<string, string>): string[] {
  return [...versions].map(([name, version]) => `${name}==${version}`).sort(compareText);
}

export function writeLock({ python, pins }: Lock): string {
  return ['# Written by smserve lock.', `# python: ${python}`, ...pins, ''].join('\n');
}

/** Returns undefined if the text does not name a Python, or has a line that is not an exact pin. */
export function parseLock(text: string): Lock | undefined {
  const python = /^#\s*python:\s*(3\.\d+(?:\.\d+)?)\s*$/m.exec(text)?.[1];
  const lines = text.split(/[\r\n]+/).flatMap((line) => line.replace(/#.*/, '').trim() || []);
  if (!python || !lines.every((line) => /^\w[\w.-]*==\d[\w.+]*$/.test(line))) return undefined;
  return { python, pins: pinsOf(parseFreeze(lines.join('\n'))) };
}
