// The building blocks of a settings table, which maps environment variables to typed values.

/** A set of environment variables, such as `process.env`. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** How the text of an environment variable becomes a value. */
export interface ValueType<T> {
  /** What a valid value looks like, for error messages. */
  readonly expected: string;
  /** Returns undefined for a value that is not valid. */
  parse(text: string): T | undefined;
}

export interface Setting<T> {
  /** Our own variable first, then those of the AWS containers that we replace. The first one that is set wins. */
  readonly variables: readonly [string, ...string[]];
  readonly type: ValueType<T>;
  /** The value when none of the variables is set. */
  readonly fallback?: T;
  /** The setting describes the machine and not the endpoint, so `smserve local` takes it from the shell. */
  readonly perMachine?: true;
  /** The setting decides what the image holds, so it is an option of the runtime and not a variable of the endpoint. */
  readonly inImage?: true;
}

export type SettingTable = Readonly<Record<string, Setting<unknown>>>;

type ValueOf<S> = S extends { type: ValueType<infer T> }
  ? S extends { fallback: unknown }
    ? T
    : T | undefined
  : never;

/** The parsed values of a settings table. A setting with no fallback may be undefined. */
export type ValuesOf<Table> = { readonly [Name in keyof Table]: ValueOf<Table[Name]> };

export const anyText: ValueType<string> = { expected: 'text', parse: (value) => value };

export const nameList: ValueType<string[]> = {
  expected: 'names separated by commas',
  parse: (value) => value.split(',').flatMap((name) => name.trim() || []),
};

export const trueOrFalse: ValueType<boolean> = {
  expected: 'true or false',
  parse: (value) => (/^(true|1)$/i.test(value) ? true : /^(false|0)$/i.test(value) ? false : undefined),
};

export function positiveUpTo(maximum: number): ValueType<number> {
  return {
    expected: `a number above 0 and at most ${maximum}`,
    parse: (value) => (Number(value) > 0 && Number(value) <= maximum ? Number(value) : undefined),
  };
}

export function integerUpTo(maximum: number, minimum = 1): ValueType<number> {
  return {
    expected: `a whole number from ${minimum} to ${maximum}`,
    parse: (value) =>
      /^\d+$/.test(value) && Number(value) >= minimum && Number(value) <= maximum ? Number(value) : undefined,
  };
}

export function matching(pattern: RegExp, expected: string): ValueType<string> {
  return { expected, parse: (value) => pattern.exec(value)?.[0] };
}

export function oneOf<const T extends string>(...choices: T[]): ValueType<T> {
  return { expected: `one of ${choices.join(', ')}`, parse: (value) => choices.find((c) => c === value.toLowerCase()) };
}

/** A number of workers or threads. As in AWS's containers, 0 leaves the choice to the server. */
export const countOrAutomatic = integerUpTo(1024, 0);

export const portNumber: ValueType<number> = {
  expected: 'a port number from 0 to 65535',
  parse: (value) => (/^\d+$/.test(value) && Number(value) <= 65535 ? Number(value) : undefined),
};
