import { LOCAL_ACCOUNT, LOCAL_REGION } from '../shared/limits';

export interface Template {
  readonly Parameters?: Readonly<Record<string, { readonly Type?: string; readonly Default?: unknown }>>;
  readonly Resources?: Readonly<Record<string, Resource>>;
  /** The path of its file in the cloud assembly. */
  readonly file?: string;
  /** For a nested stack, the local text of each parameter that its parent passes. */
  readonly passed?: ReadonlyMap<string, string | undefined>;
}

export interface Resource {
  readonly Type: string;
  readonly Properties?: Readonly<Record<string, unknown>>;
  readonly Metadata?: Readonly<Record<string, unknown>>;
}

const PSEUDO_PARAMETERS = new Map([
  ['AWS::AccountId', LOCAL_ACCOUNT],
  ['AWS::Partition', 'aws'],
  ['AWS::Region', LOCAL_REGION],
  ['AWS::URLSuffix', 'amazonaws.com'],
]);

type StandIn = (unknown: object) => string;

/**
 * Resolves a template value to text. Where a part of it is only known after a deployment, `standIn` gives that part, and
 * without one the result is undefined.
 */
export function resolveText(value: unknown, template: Template, standIn?: StandIn): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value !== 'object') return String(value);
  return resolveFunction(value, template, standIn) ?? standIn?.(value);
}

function resolveFunction(value: object, template: Template, standIn?: StandIn): string | undefined {
  const {
    Ref,
    'Fn::Join': join,
    'Fn::Sub': pattern,
  } = value as { Ref?: string; 'Fn::Join'?: [string, unknown]; 'Fn::Sub'?: unknown };
  const joined = (parts: readonly unknown[], separator: string) => {
    const texts = parts.map((part) => resolveText(part, template, standIn));
    return texts.includes(undefined) ? undefined : texts.join(separator);
  };

  if (Ref !== undefined) {
    const parameter = template.Parameters?.[Ref];
    // The default of an SSM parameter type is the name to look up, and not the value.
    const isLookup = parameter?.Type?.startsWith('AWS::SSM::');
    return PSEUDO_PARAMETERS.get(Ref) ?? (isLookup ? undefined : resolveText(parameter?.Default, template));
  }
  if (join && Array.isArray(join[1])) return joined(join[1], join[0]);
  if (typeof pattern !== 'string') return undefined;
  return joined(
    pattern.split(/\$\{([^}]*)\}/).map((part, index) => (index % 2 === 0 ? part : { Ref: part })),
    '',
  );
}

/** The resource that an `Fn::GetAtt` or a `Ref` points at. */
export function referencedResource(value: unknown, template: Template): Resource | undefined {
  const { Ref, 'Fn::GetAtt': attribute } = (value ?? {}) as { Ref?: string; 'Fn::GetAtt'?: [string, string] };
  return template.Resources?.[Ref ?? attribute?.[0] ?? ''];
}
