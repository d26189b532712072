import type { IRole } from 'aws-cdk-lib/aws-iam';
import { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { EndpointReference } from './endpoint-reference';

/** An endpoint that this app creates, as the code that configures it sees it. */
export interface EndpointResources {
  /** The public construct, which is the scope of everything that is created for the endpoint. */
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

/** The variants that a config has now, including any that the user has set on the L1 construct. */
export function variantsOf({ productionVariants }: CfnEndpointConfig): CfnEndpointConfig.ProductionVariantProperty[] {
  return (Array.isArray(productionVariants) ? productionVariants : []) as CfnEndpointConfig.ProductionVariantProperty[];
}
