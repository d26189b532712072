// The contract between synthesis and the deploy function. The smoke test's plan travels in the function's code asset.

export const PLAN_FILE = 'plan.json';

export interface SmokeRequest {
  /** The request body, in base64. */
  readonly body: string;
  readonly contentType: string;
  readonly accept?: string;
  readonly customAttributes?: string;
  readonly expectedAnswer?: string;
  readonly tolerance?: number;
  /** Set for a made-up request, which a healthy model may reject. */
  readonly isGuess?: boolean;
  /** Set for a made-up request that any working model of its kind accepts. */
  readonly isGenerated?: boolean;
}

export interface SmokePlan {
  readonly requests: readonly SmokeRequest[];
  /** The invocations to make, in order. Each has an index into `requests`, since many models share one request. */
  readonly calls: readonly { readonly targetModel?: string; readonly request: number }[];
  /** For archives in a bucket: the maximum number to list, and the requests that each gets unless `calls` names it. */
  readonly listing?: { readonly most: number; readonly requests: readonly number[] };
  /** Set for what scales to zero, and so may have no instance or copy. The name is part of a hash in users' templates. */
  readonly maySleep?: boolean;
  /** Set for a shadow variant, which cannot be invoked: the share of requests that SageMaker copies to it. */
  readonly shadowShare?: number;
}

/** The deploy function's environment variables, for the values that are only known at deployment. */
export interface DeployVariables {
  readonly ENDPOINT_NAME: string;
  /** The variant to test, where the endpoint has more than one. */
  readonly VARIANT_NAME?: string;
  /** The inference component to test. */
  readonly COMPONENT_NAME?: string;
  readonly MODELS_BUCKET?: string;
  readonly MODELS_PREFIX?: string;
  /** The bucket, and below it the prefix, where the smoke test puts its requests to an asynchronous endpoint. */
  readonly ASYNC_BUCKET?: string;
  readonly ASYNC_PREFIX?: string;
  /**
   * The endpoint's current subnets, and below them its security groups, if it is in a VPC. Each is a comma-separated
   * list.
   */
  readonly SUBNET_IDS?: string;
  readonly SECURITY_GROUP_IDS?: string;
}

/** It stands in the place of an instance type. */
export const SERVERLESS_HARDWARE = 'serverless';

/** What the deploy function must know of a variant, to refuse an update that SageMaker would refuse or ignore. */
export interface VariantFacts {
  readonly Name: string;
  /** The instance type, followed by those that it falls back to. */
  readonly InstanceType: string;
  readonly IsScaled: string;
  readonly MinInstances?: string;
}

/** The most that any copy reserves, and the least that any instance type offers, of `gpus`, `memoryMib` and `cores`. */
export interface ComponentRoom {
  readonly reserved: Readonly<Record<string, number>>;
  readonly offered: Readonly<Record<string, number>>;
}

/** The properties of the resource that runs before an inference component changes. */
export interface ComponentPreparationProperties {
  readonly EndpointName: string;
  readonly ComponentName: string;
  /** It changes with the component's logical id, and so tells whether CloudFormation will replace the component. */
  readonly Identity: string;
  readonly LogRetentionDays?: string;
}

/** The properties of the resource that runs before the endpoint changes. CloudFormation passes each as text. */
export interface PreparationProperties {
  readonly EndpointName: string;
  readonly InstanceType: string;
  readonly IsScaled: string;
  /** It is absent where logs are kept for ever. */
  readonly LogRetentionDays?: string;
  /** It is absent in stacks that the first release deployed. */
  readonly MinInstances?: string;
  /** Set for an update strategy that shifts a part of the fleet at a time: `canary`, `linear` or `rolling`. */
  readonly SteppedUpdate?: string;
  /** Set for any update strategy. It is absent in stacks that the first release deployed. */
  readonly HasGuardrails?: string;
  /** The variants beside the first, which the properties above describe. */
  readonly AddedVariants?: readonly VariantFacts[];
  /** Set for an endpoint with inference components: its `ComponentRoom`, as JSON. */
  readonly Components?: string;
}

export interface SmokeTestProperties {
  readonly Endpoint: string;
  /** The name of the config that the endpoint should now run. */
  readonly Config?: string;
  /** The ARN of an inference component, and below it the name of the model that it should now run. */
  readonly Component?: string;
  readonly Model?: string;
  /** What a component's copies reserve. It is here so that a change runs the test again. */
  readonly Share?: string;
  readonly Plan: string;
}

/** The properties of the resource whose deletion waits for the endpoint's network interfaces. */
export interface NetworkProperties {
  readonly SubnetIds: readonly string[];
  readonly SecurityGroupIds: readonly string[];
  /** Whether the security groups are the user's, so that another endpoint may be in them too. */
  readonly IsShared: string;
}

export const RESOURCE_TYPES = {
  preparation: 'Custom::SmservePreparation',
  smokeTest: 'Custom::SmserveSmokeTest',
  network: 'Custom::SmserveNetworkInterfaces',
};
