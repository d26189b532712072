// Reads the parameters of the built-in steps, which are configured only by their config.pbtxt.

import { invalidConfig, type ServingError } from '../base/errors';
import { quote, suggest } from '../base/text';
import { isPipelineParameter } from '../config/pipeline';
import { type ModelConfig, parametersOf } from '../config/types';

/**
 * Typed access to a config's parameters. An unknown one is an error, because a typo would silently change the outputs.
 */
export class StepParameters<Key extends string> {
  private readonly values: Partial<Record<string, string>>;

  constructor(config: ModelConfig, known: readonly Key[]) {
    this.values = parametersOf(config);
    const unknown = Object.keys(this.values).find((key) => !known.includes(key as Key) && !isPipelineParameter(key));
    if (unknown !== undefined) throw invalidConfig(`unknown parameter ${quote(unknown)}; ${suggest(unknown, known)}`);
  }

  /** Reads a parameter that must be one of `choices`, of which the first is the default. */
  choice<const T extends string>(key: Key, choices: readonly [T, ...T[]]): T {
    const written = this.values[key]?.trim() ?? choices[0];
    const value = choices.find((choice) => choice.toLowerCase() === written.toLowerCase());
    if (value === undefined) throw this.invalid(key, `one of ${choices.join(', ')}`);
    return value;
  }

  /** Reads one number for each of `count` channels. A single number applies to all of them. */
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

  flag(key: Key): boolean {
    return this.choice(key, ['false', 'true']) === 'true';
  }

  text(key: Key): string | undefined {
    return this.values[key];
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
