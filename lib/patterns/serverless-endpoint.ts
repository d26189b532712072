import type { Size } from 'aws-cdk-lib';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { reportingFor } from '../common/report';
import { ServerlessHosting } from '../hosting/serverless/serverless-hosting';
import { refuseInstanceProps } from '../hosting/serverless/serverless-limits';
import { bindSingleArchive } from '../model/archives/bind-single-archive';
import { createModel } from '../model/model';
import { composeEndpoint } from './compose-endpoint';
import { HostedEndpoint } from './hosted-endpoint';
import type { ArchiveOptions, ContainerOptions, EndpointOptions, HealthOptions } from './shared-options';

/** Props for a `ServerlessEndpoint`. */
export interface ServerlessEndpointProps extends EndpointOptions, ArchiveOptions, ContainerOptions, HealthOptions {
  /**
   * The memory of each container: 1 to 6 GiB, in whole GiB. Its vCPUs and its price grow with it.
   * @default - enough for the archive's weights and libraries, or 3 GiB if synthesis cannot read the archive
   */
  readonly memory?: Size;

  /**
   * The maximum number of concurrent requests, from 1 to 200. SageMaker throttles those beyond it.
   * @default 5
   */
  readonly maxConcurrency?: number;

  /**
   * The number of containers that are kept started, and billed, so that their requests have no cold start.
   * @default - none
   */
  readonly provisionedConcurrency?: number;
}

/** An endpoint with no instances, which serves one archive on the CPU and is billed by the time that its requests take. */
export class ServerlessEndpoint extends HostedEndpoint {
  /** The memory of each container, whether given or inferred. */
  public readonly memory: Size;

  /** The `AWS::SageMaker::Model`. */
  public readonly cfnModel: CfnModel;

  public constructor(scope: Construct, id: string, props: ServerlessEndpointProps) {
    super(scope, id, props);
    this.cfnModel = createModel(this, this.role);
    const { model, monitoring } = reportingFor(this, () => {
      refuseInstanceProps(props ?? {});
      return composeEndpoint(this._resources, {
        props: props ?? {},
        cfnModel: this.cfnModel,
        bindArchives: (endpoint, binding) => bindSingleArchive(endpoint, props ?? {}, binding),
        hosting: new ServerlessHosting(props ?? {}),
      });
    });
    this.memory = model.machine.memory as Size;
    this._monitoring = monitoring;
  }
}
