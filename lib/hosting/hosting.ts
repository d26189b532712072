// The contract of a way of hosting. Each folder beside this file implements it, or holds what several of them share.
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Metric, MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Finding } from '../../core/base/findings';
import type { DeployVariables } from '../../toolchain/deployment/smoke-plan';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import type { MetricLocator } from '../endpoint/metric-location';
import type { EndpointResources, VariantProperties } from '../endpoint/resources';
import type { ContainerHost } from '../model/container-host';
import type { Model } from '../model/model';
import type { Monitored } from '../monitoring/monitored';

/** The number of instances of a variant, or of copies of an inference component. Each number may be a token. */
export interface Capacity {
  readonly initial: number;
  readonly minimum: number;
  readonly maximum: number;
  readonly isAutoScaled: boolean;
  /** Whether autoscaling may remove the last instance. */
  readonly scalesToZero: boolean;
}

/** How the deploy function sends the smoke test's requests to the endpoint. */
export interface Invocation {
  /** The IAM action that a request needs on the endpoint. */
  readonly action: string;
  /** Any other access that a request needs. */
  readonly statements: readonly PolicyStatementProps[];
  readonly variables: Partial<DeployVariables>;
}

/** The invocation of anything that responds while its caller waits. */
export const REAL_TIME_INVOCATION: Invocation = { action: 'sagemaker:InvokeEndpoint', statements: [], variables: {} };

/** The properties of a variant that its hosting decides. */
export type HostedProperties = Omit<VariantProperties, 'variantName' | 'initialVariantWeight'>;

/** How a variant's model is hosted. Its constructor validates its props, so that a mistake shows before any archive is packed. */
export interface Hosting extends ContainerHost, Monitored {
  readonly capacity: Capacity;
  /** Its instance types as one text, by which the deploy function tells that an update changes them. */
  readonly hardwareName: string;
  readonly locateMetric: MetricLocator;
  /** Whether its metrics have an `EndpointConfigName` dimension, by which an alarm can watch a new fleet alone. */
  readonly hasMetricsByConfig: boolean;

  variantProperties(model: Model): HostedProperties;
  /** Sets what it needs on the endpoint's config beside the variant, and grants the role the access for that. */
  configure(resources: EndpointResources): void;
  /** Finds what SageMaker refuses or ignores in a config with this hosting, and what the user should know of it. */
  configFindings(config: CfnEndpointConfig, model: Model, variantName: string): Finding[];
  /** Creates the scaling target and its policies. It returns undefined if the capacity is fixed. */
  createScaling(resources: EndpointResources): ScalableTarget | undefined;
  requestCount(endpoint: EndpointReference, options?: MetricOptions): Metric;
  invocation(endpointName: string): Invocation;
}
