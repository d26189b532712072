// What one deploy function looks after: an endpoint, one of its added variants, or an inference component.
import type { CfnResource } from 'aws-cdk-lib';
import type { CfnEndpoint } from 'aws-cdk-lib/aws-sagemaker';
import type {
  ComponentPreparationProperties,
  PreparationProperties,
  SmokeTestProperties,
} from '../../toolchain/deployment/smoke-plan';
import type { Invocation } from '../hosting/hosting';
import type { JoinedVpc } from '../model/network';

export interface DeployTarget {
  /** The endpoint's name, without a dependency on the endpoint. */
  readonly endpointName: string;
  readonly cfnEndpoint: CfnEndpoint;
  readonly logGroupName: string;
  readonly invocation: Invocation;
  /** An added variant has none, because its endpoint's covers it. */
  readonly preparation?: {
    readonly properties: Omit<PreparationProperties, 'LogRetentionDays'> | ComponentPreparationProperties;
    /** The resource that waits for it. */
    readonly before: CfnResource;
  };
  /** Set where the smoke test is of an inference component. */
  readonly component?: Required<Pick<SmokeTestProperties, 'Component' | 'Model' | 'Share'>>;
  /** The endpoint's VPC, with the resource that puts it there. Only the endpoint's own function has it. */
  readonly network?: { readonly vpc: JoinedVpc; readonly placed: CfnResource };
}
