interface Intrinsic {
  readonly Ref?: string;
  readonly 'Fn::GetAtt'?: readonly string[];
  readonly 'Fn::ImportValue'?: unknown;
  readonly 'Fn::Sub'?: unknown;
  readonly 'Fn::Join'?: readonly [string, unknown];
}

/**
 * Writes a resolved template value as `Fn::Sub` would, since the CDK's CLI cannot print a message with tokens in it.
 */
export function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  const {
    Ref,
    'Fn::ImportValue': imported,
    'Fn::GetAtt': attribute,
    'Fn::Join': joined,
    'Fn::Sub': pattern,
  } = value as Intrinsic;
  if (typeof pattern === 'string') return pattern;
  if (joined) return [joined[1]].flat().map(textOf).join(joined[0]);
  return `\${${Ref ?? attribute?.join('.') ?? (imported ? textOf(imported) : JSON.stringify(value))}}`;
}
