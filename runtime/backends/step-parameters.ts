// What the image and tokenizer steps share: they are set up by their config.pbtxt alone.

import { invalidConfig, type ServingError } from '../../core/base/errors';
import { quote, suggest } from '../../core/base/text';
import { type ModelConfig, parametersOf } from '../../core/config/types';

/** A config's parameters. One that the step does not know is an error, since a slip would silently change answers. */
export class StepParameters<Key extends string> {
  private readonly values: Partial<Record<string, string>>;

  constructor(config: ModelConfig, known: readonly Key[]) {
    this.values = parametersOf(config);
    const unknown = Object.keys(this.values).find((key) => !known.includes(key as Key));
    if (unknown !== undefined) throw invalidConfig(`unknown parameter ${quote(unknown)}; ${suggest(unknown, known)}`);
  }

  /** The first choice is the default. */
  choice<const T extends string>(key: Key, choices: readonly [T, ...T[]]): T {
    const written = this.values[key]?.trim() ?? choices[0];
    const value = choices.find((choice) => choice.toLowerCase() === written.toLowerCase());
    if (value === undefined) throw this.invalid(key, `one of ${choices.join(', ')}`);
    return value;
  }

  /** One number for each of `count` channels. A single number serves for all. */
  numbers(key: Key, count: number, fallback: number): number[] {
    const values = this.values[key]
      ?.split(/[\s,[\]()]+/)
      .filter(Boolean)
      .map(Number) ?? [fallback];
    if (!values.every(Number.isFinite) || ![1, count].includes(values.length)) {
      throw this.invalid(key, count === 1 ? 'one number' : `one number, or ${count} separated by commas`);
    }
    return values.length === count ? values : new Array(count).fill(values[0]);
  }

  count(key: Key): number | undefined {
    const written = this.values[key];
    if (written !== undefined && !/^\s*[1-9]\d*\s*$/.test(written)) throw this.invalid(key, 'a whole number above 0');
    return written === undefined ? undefined : Number(written);
  }

  invalid(key: Key, expected: string): ServingError {
    return invalidConfig(`parameter ${quote(key)} must be ${expected}, got ${quote(this.values[key] ?? '')}`);
  }
}
