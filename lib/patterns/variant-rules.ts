// Which endpoints take another variant, and what a variant takes from its endpoint.
import { Token } from 'aws-cdk-lib';
import { quote } from '../../core/base/text';
import type { SmokeTestOptions } from '../deploy/smoke-test-options';
import { checkedName } from '../endpoint/names';
import { type EndpointResources, variantsOf } from '../endpoint/resources';
import type { InstanceType } from '../hosting/instances/instance-type';
import type { ServedArchives } from '../model/archives/served-archives';
import type { EndpointBaseProps } from './endpoint-props';
import { inheritMonitoring } from './monitor';
import type { VariantProps } from './production-variant';

const MAX_VARIANTS = 10;

const CONTAINER_PROPS = [
  'code',
  'runtime',
  'environment',
  'workersPerVcpu',
  'startupTimeout',
  'downloadTimeout',
] as const;

export interface AddedVariant {
  readonly id: string;
  readonly props: VariantProps;
  readonly isShadow: boolean;
}

/** Throws if SageMaker would refuse the endpoint with this variant. */
export function checkVariant(
  { config }: EndpointResources,
  { updateStrategy }: EndpointBaseProps,
  served: ServedArchives,
  { id, props, isShadow }: AddedVariant,
): void {
  const kind = isShadow ? 'a shadow variant' : 'a second variant';
  if (Token.isUnresolved(id)) throw new Error("a variant's id is its name, and cannot be a token; pass plain text");
  checkedName("the variant's id", id);
  if (!served.loadsAtStart)
    throw new Error(
      `SageMaker refuses ${kind} on a multi-model endpoint; add the model to models under a name of its own, and have some callers ask for that`,
    );
  if (config.asyncInferenceConfig)
    throw new Error(`SageMaker refuses ${kind} on an asynchronous endpoint; give the model an endpoint of its own`);
  const names = variantsOf(config).map(({ variantName }) => variantName);
  if (config.shadowProductionVariants || (isShadow && names.length > 1))
    throw new Error(
      'SageMaker allows a shadow variant only beside exactly one production variant; keep either one addShadowVariant or the calls to addVariant',
    );
  if (names.some((name) => name.toLowerCase() === id.toLowerCase()))
    throw new Error(`the endpoint already has a variant ${quote(id)}; choose another id`);
  if (names.length >= MAX_VARIANTS) throw new Error(`SageMaker allows an endpoint ${MAX_VARIANTS} production variants`);
  if (updateStrategy?._steppedKind === 'rolling')
    throw new Error(`SageMaker refuses a rolling update on an endpoint with ${kind}; use UpdateStrategy.blueGreen()`);
  checkWeight(props?.weight, isShadow);
  if (isShadow && props?.smokeTest?.samples?.some(({ expectedAnswer }) => expectedAnswer !== undefined))
    throw new Error("SageMaker discards a shadow variant's responses, so its samples can have no expectedAnswer");
  if (props?.monitoring?.perModelMetrics)
    throw new Error("an endpoint's variants share its per-model metrics; set perModelMetrics on the endpoint");
}

function checkWeight(weight: number | undefined, isShadow: boolean): void {
  if (weight === undefined || (Token.isUnresolved(weight) && !isShadow)) return;
  if (isShadow && !(typeof weight === 'number' && weight > 0 && weight <= 1))
    throw new Error(`weight is ${weight}; for a shadow variant it must be a plain number above 0 and at most 1`);
  if (!(Number.isFinite(weight) && weight >= 0)) throw new Error(`weight is ${weight}; it must be 0 or more`);
}

export type SettledVariantProps = VariantProps & { readonly instanceType: InstanceType };

/** Fills in what the variant leaves out from the endpoint's props. `inherited` names the container's props among them. */
export function withEndpointDefaults(
  props: VariantProps,
  endpoint: EndpointBaseProps,
): { settled: SettledVariantProps; inherited: string[] } {
  const { instanceType, fallbackInstanceTypes, volumeSize, routingStrategy } = endpoint;
  const inherited = CONTAINER_PROPS.filter(
    (name) => props.inheritContainer !== false && props[name] === undefined && endpoint[name] !== undefined,
  );
  const settled = {
    instanceType,
    routingStrategy,
    ...(!props.instanceType && { fallbackInstanceTypes, volumeSize }),
    smokeTest: forAnotherModel(endpoint.smokeTest),
    ...Object.fromEntries(inherited.map((name) => [name, endpoint[name]])),
    ...Object.fromEntries(Object.entries(props).filter(([, value]) => value !== undefined)),
    monitoring: inheritMonitoring(endpoint.monitoring, props.monitoring),
  };
  return { settled, inherited };
}

/** A variant gets the same callers as its endpoint, so it must accept the same requests, but may answer otherwise. */
function forAnotherModel({ enabled, samples }: SmokeTestOptions = {}): SmokeTestOptions {
  return { enabled, samples: samples?.map(({ expectedAnswer, tolerance, ...request }) => request) };
}
