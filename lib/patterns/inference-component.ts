import type { Size } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { CfnInferenceComponent, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { EndpointReference, type GrantInvokeOptions } from '../endpoint/endpoint-reference';
import type { ComponentAutoScalingOptions } from '../hosting/components/component-scaling-options';
import type { UpdateStrategy } from '../updates/update-strategy';
import type { ArchiveOptions, ContainerOptions, HealthOptions, LoadingOptions } from './shared-options';

/** Props for `addComponent`. What `monitoring` leaves out is as on the endpoint. */
export interface InferenceComponentProps extends ArchiveOptions, ContainerOptions, LoadingOptions, HealthOptions {
  /**
   * The name that callers give as `InferenceComponentName`, which must be unique in the account and the region.
   * Changing it replaces the component.
   * @default - the endpoint's name and the id, in lower case
   */
  readonly componentName?: string;

  /**
   * The memory that each copy reserves: 128 MiB or more. It decides how many copies an instance gets, and limits none.
   * @default - enough for the archive's weights, libraries and workers, or 2 GiB if synthesis cannot read the archive
   */
  readonly memory?: Size;

  /**
   * The most memory that a copy may use.
   * @default - whatever its instance has free
   */
  readonly maxMemory?: Size;

  /**
   * The cores that each copy reserves: 0.25 or more. The server sizes its workers and threads by them.
   * @default - one for each worker that a config asks for, and at least 1; with GPUs, half of the vCPUs that go with them
   */
  readonly cpuCores?: number;

  /**
   * The GPUs that each copy has to itself. With 0 it runs the CPU image, also on a GPU instance.
   * @default - 1 if a model could use one, or as many as a config names
   */
  readonly gpus?: number;

  /**
   * The number of copies. With `autoScaling`, the number that it starts with.
   * @default - 1, or `autoScaling.minCopies` if that is more
   */
  readonly copyCount?: number;

  /**
   * Turns on autoscaling of the number of copies, down to zero if you wish.
   * @default - a fixed number of copies
   */
  readonly autoScaling?: ComponentAutoScalingOptions;

  /**
   * How an update replaces the copies. Only `UpdateStrategy.rolling()` applies, and it needs two copies or more.
   * @default - all at once, whatever the alarms say
   */
  readonly updateStrategy?: UpdateStrategy;
}

/** One archive on an `InferenceComponentEndpoint`, with its own container, copies, logs, metrics and grants. */
export abstract class InferenceComponent extends EndpointReference {
  /** The component's name, which a caller gives beside the endpoint's. */
  public abstract readonly componentName: string;

  /** The component's ARN. */
  public abstract readonly componentArn: string;

  /** The name of the log group that its copies write to. */
  public abstract readonly logGroupName: string;

  /** The memory that each copy reserves, whether given or inferred. */
  public abstract readonly memory: Size;

  /** The cores that each copy reserves, whether given or inferred. */
  public abstract readonly cpuCores: number;

  /** The GPUs that each copy has, whether given or inferred. */
  public abstract readonly gpus: number;

  /** Its `AWS::SageMaker::Model`. */
  public abstract readonly cfnModel: CfnModel;

  /** The `AWS::SageMaker::InferenceComponent`, which is the construct's default child. */
  public abstract readonly cfnInferenceComponent: CfnInferenceComponent;

  /** Its alarms, to which you can add actions. */
  public abstract readonly alarms: Alarm[];

  /**
   * A dashboard of its own.
   * @default - undefined unless its own `monitoring` asks for one
   */
  public abstract readonly dashboard?: Dashboard;

  /**
   * The target that `autoScaling` scales, to which you can add schedules and policies.
   * @default - undefined without `autoScaling`
   */
  public abstract readonly scalableTarget?: ScalableTarget;

  /** Lets a principal invoke this component, and no other of the endpoint's. */
  public override grantInvoke(grantee: IGrantable, options: GrantInvokeOptions = {}): Grant {
    if (options.targetModels)
      throw new Error(`${this.node.path}: targetModels is for a multi-model endpoint; leave it out`);
    // A call names both resources, and IAM must allow each of them.
    return Grant.addToPrincipal({
      grantee,
      actions: ['sagemaker:InvokeEndpoint'],
      resourceArns: this._arnsFor(grantee),
    });
  }

  /**
   * The ARNs of the endpoint and of the component.
   * @internal
   */
  protected abstract _arnsFor(grantee: IGrantable): string[];
}
