import type { IRole } from 'aws-cdk-lib/aws-iam';
import { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { EndpointReference } from './endpoint-reference';

/** An endpoint that this app creates, as the code that configures it sees it. */
export interface EndpointResources {
  /** The public construct, which is the scope of everything that is created for the endpoint, or for one variant. */
  readonly endpoint: EndpointReference;
  /** The endpoint's name, without the dependency that `endpoint.endpointName` carries. */
  readonly name: string;
  /** The role that SageMaker acts as for this endpoint. */
  readonly role: IRole;
  readonly config: CfnEndpointConfig;
  readonly cfnEndpoint: CfnEndpoint;
}

/** Creates the endpoint, as the construct's default child, and a config that has no variants yet. */
export function createEndpointResources(endpoint: EndpointReference, name: string, role: IRole): EndpointResources {
  // Every change replaces the config, which CloudFormation cannot do to a resource with a fixed name.
  const config = new CfnEndpointConfig(endpoint, 'Config', { productionVariants: [] });
  const cfnEndpoint = new CfnEndpoint(endpoint, 'Resource', {
    endpointName: name,
    endpointConfigName: config.attrEndpointConfigName,
  });
  return { endpoint, name, role, config, cfnEndpoint };
}

export interface VariantProperties extends CfnEndpointConfig.ProductionVariantProperty {
  /** The instance types in their order of priority, in place of `instanceType`. */
  readonly instanceTypes?: readonly string[];
}

/** Adds a production variant or a shadow variant to a config, or replaces the one that has the same name. */
export function putVariant(config: CfnEndpointConfig, properties: VariantProperties, isShadow = false): void {
  const { instanceTypes, ...variant } = properties;
  const known = isShadow ? [] : variantsOf(config);
  const found = known.findIndex(({ variantName }) => variantName === variant.variantName);
  const index = found < 0 ? known.length : found;
  config[isShadow ? 'shadowProductionVariants' : 'productionVariants'] = known.toSpliced(index, 1, variant);
  // The oldest supported aws-cdk-lib would drop this property, because it does not know of it.
  const pools = instanceTypes?.map((InstanceType, rank) => ({ InstanceType, Priority: rank + 1 }));
  if (pools) config.addPropertyOverride(`${isShadow ? 'Shadow' : ''}ProductionVariants.${index}.InstancePools`, pools);
}

/** A variant as the config has it now. A user may have renamed the only one through the L1 construct. */
export function variantNamed(
  config: CfnEndpointConfig,
  name: string,
): CfnEndpointConfig.ProductionVariantProperty | undefined {
  const all = [...variantsOf(config), ...variantsOf({ productionVariants: config.shadowProductionVariants ?? [] })];
  return all.find(({ variantName }) => variantName === name) ?? all[0];
}

/** The production variants that a config has now, including any that the user has set on the L1 construct. */
export function variantsOf({
  productionVariants,
}: Pick<CfnEndpointConfig, 'productionVariants'>): CfnEndpointConfig.ProductionVariantProperty[] {
  return (Array.isArray(productionVariants) ? productionVariants : []) as CfnEndpointConfig.ProductionVariantProperty[];
}
