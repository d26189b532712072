// The groups of props that several constructs take.
import type { Duration, Size } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { DeployFunctionOptions } from '../deploy/deploy-function-options';
import type { SmokeTestOptions } from '../deploy/smoke-test-options';
import type { InstanceType } from '../hosting/instances/instance-type';
import type { RoutingStrategy } from '../hosting/instances/routing-strategy';
import type { ModelSource } from '../model/archives/model-source';
import type { ModelCode } from '../model/code/model-code';
import type { Runtime } from '../model/runtime/runtime';
import type { MonitoringOptions } from '../monitoring/monitoring-options';

/** The props that every kind of endpoint takes. Its variants and inference components share them. */
export interface EndpointOptions {
  /**
   * The endpoint's name. Changing it replaces the endpoint.
   * @default - made from the names of the stack and the construct
   */
  readonly endpointName?: string;

  /**
   * The execution role, which the container runs as. It must trust `sagemaker.amazonaws.com`, and is granted what it
   * needs.
   * @default - a new role
   */
  readonly role?: IRole;

  /**
   * The role, the VPC and the KMS key of the Lambda function that prepares for the endpoint and runs its smoke test.
   * @default - a new role, no VPC, and keys that AWS manages
   */
  readonly deployFunction?: DeployFunctionOptions;

  /**
   * How long the container's logs are kept. They outlive a rollback, and the stack.
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays;
}

/** The props of anything that serves one archive. */
export interface ArchiveOptions {
  /**
   * The archive: one model, or a repository of several.
   * @default - none, which only `Runtime.fromContainer` and the variable `HF_MODEL_ID` allow
   */
  readonly model?: ModelSource;

  /**
   * The model that handles requests. A caller can pick another with the custom attribute `model=NAME`.
   * @default - the one model of the archive that nothing else calls
   */
  readonly defaultModel?: string;

  /**
   * The models to load before the endpoint reports healthy, beside the default model and its ensemble steps. Any
   * other loads when it is first called.
   * @default - every model that the default model calls, directly or through others
   */
  readonly preloadModels?: string[];
}

/** The props of a container, however it is hosted. */
export interface ContainerOptions {
  /**
   * The inference script, kept apart from the weights. It replaces any script in the archive. On a multi-model
   * endpoint it serves each archive that has none.
   * @default - the archive's own script, or the code that `SAGEMAKER_SUBMIT_DIRECTORY` names
   */
  readonly code?: ModelCode;

  /**
   * The container that serves the models.
   * @default Runtime.bundled()
   */
  readonly runtime?: Runtime;

  /**
   * The container's environment variables. They override what the construct infers. Keep secrets out: the values
   * are visible in the template and in the console.
   * @default - only the runtime's own settings
   */
  readonly environment?: { [name: string]: string };

  /**
   * Any text. Changing it rolls out new instances, which read their models again. Use it after overwriting models in
   * a bucket; a change to an asset rolls out by itself.
   * @default - none
   */
  readonly modelRevision?: string;
}

/** How a container on instances loads its models. */
export interface LoadingOptions {
  /**
   * How many workers the CPU models share, for each vCPU. A count in a model's `instance_group` overrides it.
   * @default - 1, or less if that many copies of a Python or JavaScript model would not fit in memory
   */
  readonly workersPerVcpu?: number;

  /**
   * How long a container may take to pass its first health check: 1 to 60 minutes.
   * @default - from the size and the needs of the models that load at start
   */
  readonly startupTimeout?: Duration;

  /**
   * How long an instance may take to download and unpack the archive: 1 to 60 minutes.
   * @default - from the archive's size
   */
  readonly downloadTimeout?: Duration;
}

/** How an endpoint, a variant or an inference component is tested and watched. */
export interface HealthOptions {
  /**
   * The requests that must succeed after every change, or the stack rolls back.
   * @default - a request generated from each model's signature
   */
  readonly smokeTest?: SmokeTestOptions;

  /**
   * The alarms and the dashboard.
   * @default - alarms with no action, and no dashboard
   */
  readonly monitoring?: MonitoringOptions;
}

/** The props of a variant's instances, beside their type and their number. */
export interface FleetOptions {
  /**
   * Up to four more instance types, which SageMaker tries in order when it has no capacity of `instanceType`. The
   * models are checked against each.
   * @default - SageMaker uses only `instanceType`, and fails if it has none
   */
  readonly fallbackInstanceTypes?: InstanceType[];

  /**
   * How SageMaker chooses the instance or the copy that gets a request.
   * @default - SageMaker's default, which is at random; `LEAST_OUTSTANDING_REQUESTS` with inference components
   */
  readonly routingStrategy?: RoutingStrategy;

  /**
   * The size of each instance's volume: 1 to 512 GiB. Not for types with local disks.
   * @default - SageMaker's choice for the type
   */
  readonly volumeSize?: Size;
}

/** The network and the encryption of an endpoint on instances. */
export interface SecurityOptions {
  /**
   * The VPC that the container is in. Its subnets need a route to S3.
   * @default - SageMaker's own network
   */
  readonly vpc?: IVpc;

  /**
   * The container's subnets: up to 16, in two Availability Zones or more.
   * @default - the private ones
   */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * The container's security groups: up to 5.
   * @default - a new group that allows all outbound traffic, if there is a VPC
   */
  readonly securityGroups?: ISecurityGroup[];

  /**
   * Whether to cut the container off from every network. What its models need must then be in the image.
   * @default false
   */
  readonly enableNetworkIsolation?: boolean;

  /**
   * The KMS key for each instance's volume. Local disks, which every GPU type has, are encrypted in hardware instead.
   * @default - a key of SageMaker's
   */
  readonly volumeEncryptionKey?: IKey;
}
