// What synthesis tells the deploy function to send. It travels in the function's own code asset.

export const PLAN_FILE = 'plan.json';

export interface SmokeRequest {
  /** In base64. */
  readonly body: string;
  readonly contentType: string;
  readonly accept?: string;
  readonly customAttributes?: string;
  readonly expectedAnswer?: string;
  readonly tolerance?: number;
  /** A made-up request, which a healthy model may refuse. */
  readonly isGuess?: boolean;
}

export interface SmokePlan {
  readonly requests: readonly SmokeRequest[];
  /** In order, each with an index into `requests`, since many models share one. */
  readonly calls: readonly { readonly targetModel?: string; readonly request: number }[];
  /** For archives in a bucket: how many to list, and the requests that each gets unless `calls` names it. */
  readonly listing?: { readonly most: number; readonly requests: readonly number[] };
  /** An asynchronous endpoint that may have no instance between updates. */
  readonly maySleep?: boolean;
}

/** The deploy function's variables: what only a deployment can tell. */
export interface DeployVariables {
  readonly ENDPOINT_NAME: string;
  readonly MODELS_BUCKET?: string;
  readonly MODELS_PREFIX?: string;
  /** Where the requests to an asynchronous endpoint are put. */
  readonly ASYNC_BUCKET?: string;
  readonly ASYNC_PREFIX?: string;
  /** Where the endpoint is now, if in a VPC. Each is a list with commas. */
  readonly SUBNET_IDS?: string;
  readonly SECURITY_GROUP_IDS?: string;
}

/** The properties of the resource that runs before the endpoint changes. CloudFormation passes each as text. */
export interface PreparationProperties {
  readonly EndpointName: string;
  readonly InstanceType: string;
  readonly IsScaled: string;
  /** Absent to keep logs for ever. */
  readonly LogRetentionDays?: string;
  /** Absent in stacks of the first release. */
  readonly MinInstances?: string;
  /** Set for an update strategy that moves a part of the fleet at a time: `canary`, `linear` or `rolling`. */
  readonly SteppedUpdate?: string;
}

export interface SmokeTestProperties {
  readonly Endpoint: string;
  /** The name of the config that the endpoint should now run. */
  readonly Config?: string;
  readonly Plan: string;
}

/** The properties of the resource whose deletion waits for the endpoint's network interfaces. */
export interface NetworkProperties {
  readonly SubnetIds: readonly string[];
  readonly SecurityGroupIds: readonly string[];
  /** Whether the groups are the user's, so that another endpoint may be in them. */
  readonly IsShared: string;
}

export const RESOURCE_TYPES = {
  preparation: 'Custom::SmservePreparation',
  smokeTest: 'Custom::SmserveSmokeTest',
  network: 'Custom::SmserveNetworkInterfaces',
};
