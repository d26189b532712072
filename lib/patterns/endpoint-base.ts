import { CfnOutput, RemovalPolicy } from 'aws-cdk-lib';
import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable, type IPrincipal, type IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint, CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import { reportingFor, warn } from '../common/report';
import { EndpointReference } from '../endpoint/endpoint-reference';
import { ImportedEndpoint } from '../endpoint/imported-endpoint';
import { endpointNameOf } from '../endpoint/names';
import { createEndpointResources, type EndpointResources } from '../endpoint/resources';
import { AsyncHosting } from '../hosting/async/async-hosting';
import type { AsyncInferenceOptions, AsyncLocations } from '../hosting/async/async-inference-options';
import { asyncCallerStatements, asyncLocationsOf } from '../hosting/async/async-storage';
import { checkInstanceType } from '../hosting/instances/check-instance-type';
import type { InstanceType } from '../hosting/instances/instance-type';
import { RealTimeHosting } from '../hosting/real-time/real-time-hosting';
import type { ArchiveBinder } from '../model/archives/served-archives';
import { createModelResources, type ModelResources } from '../model/model';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { type ComposedEndpoint, composeEndpoint } from './compose-endpoint';
import type { EndpointBaseProps } from './endpoint-props';

/** The base of the endpoints that run one model resource on instances, in real time or with asynchronous inference. */
export abstract class EndpointBase extends EndpointReference implements IGrantable, IConnectable {
  /**
   * Imports an existing endpoint of the stack's account and region, for its grants and metrics.
   *
   * @param variantName the variant whose metrics are wanted. The default is `AllTraffic`, which this package and the
   * SageMaker SDK use
   */
  public static fromEndpointName(
    scope: Construct,
    id: string,
    endpointName: string,
    variantName?: string,
  ): EndpointReference {
    return new ImportedEndpoint(scope, id, endpointName, variantName);
  }

  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it gets a dependency on the endpoint. */
  public readonly endpointName: string;

  /** The endpoint's ARN. */
  public readonly endpointArn: string;

  /** The name of the log group that its containers write to. */
  public readonly logGroupName: string;

  /** The type of its instances. */
  public readonly instanceType: InstanceType;

  /** The execution role, which the container runs as. */
  public readonly role: IRole;

  /** The execution role as a principal, so that `bucket.grantRead(endpoint)` gives the models' code access. */
  public readonly grantPrincipal: IPrincipal;

  /** The `AWS::SageMaker::Model`. */
  public readonly cfnModel: CfnModel;

  /** The `AWS::SageMaker::EndpointConfig`. */
  public readonly cfnEndpointConfig: CfnEndpointConfig;

  /** The `AWS::SageMaker::Endpoint`, which is the construct's default child. */
  public readonly cfnEndpoint: CfnEndpoint;

  /** @internal */
  protected readonly _plainName: string;

  private readonly parts: {
    readonly resources: EndpointResources & ModelResources;
    composed?: ComposedEndpoint;
    asyncInference?: AsyncInferenceOptions;
  };

  protected constructor(
    scope: Construct,
    id: string,
    private readonly baseProps: EndpointBaseProps,
  ) {
    super(scope, id);
    reportingFor(this, () => checkInstanceType(this, baseProps?.instanceType));
    this.instanceType = baseProps.instanceType;
    this._plainName = reportingFor(this, () => endpointNameOf(this, baseProps.endpointName));
    this.logGroupName = logGroupOf(this._plainName);

    const model = createModelResources(this, baseProps);
    const resources = createEndpointResources(this, this._plainName, model.role);
    this.parts = { resources: { ...resources, ...model } };
    this.role = model.role;
    this.grantPrincipal = model.role;
    this.cfnModel = model.cfnModel;
    this.cfnEndpointConfig = resources.config;
    this.cfnEndpoint = resources.cfnEndpoint;
    // Models may use what the user grants to the role as they load, so the endpoint depends on all its policies. A role
    // that the user gave is left out, because its policies may depend on the endpoint.
    if (!baseProps.role) this.cfnEndpoint.node.addDependency(this.role);

    this.endpointName = this.cfnEndpoint.attrEndpointName;
    this.endpointArn = this.cfnEndpoint.ref;
    new CfnOutput(this, 'EndpointName', { value: this.endpointName });
  }

  /** The endpoint's alarms, to which you can add actions. */
  public get alarms(): Alarm[] {
    return [...(this.parts.composed?.alarms ?? [])];
  }

  /** The endpoint's dashboard, if `monitoring` asks for one. */
  public get dashboard(): Dashboard | undefined {
    return this.parts.composed?.dashboard;
  }

  /** The target that `autoScaling` scales, to which you can add schedules and policies. */
  public get scalableTarget(): ScalableTarget | undefined {
    return this.parts.composed?.scalableTarget;
  }

  /** The container's network connections. It throws unless the endpoint is in a VPC. */
  public get connections(): Connections {
    const connections = this.parts.composed?.connections;
    if (!connections) throw new Error(`${this.node.path} has no connections, because it is in no VPC; give it a vpc`);
    return connections;
  }

  /** The bucket and the prefixes of its requests and responses. It throws unless the endpoint is asynchronous. */
  public get asyncLocations(): AsyncLocations {
    if (!this.parts.asyncInference)
      throw new Error(
        `${this.node.path} has no asyncLocations, because it is a real-time endpoint; give it asyncInference`,
      );
    return asyncLocationsOf(this.parts.asyncInference, this._plainName);
  }

  /** Lets a principal put requests in the bucket, queue them, and read their responses and errors. */
  public override grantInvokeAsync(grantee: IGrantable): Grant {
    const { asyncInference } = this.parts;
    return (asyncInference ? asyncCallerStatements(asyncInference, this._plainName) : []).reduce(
      (grant, { actions = [], resources = [] }) =>
        grant.combine(Grant.addToPrincipal({ grantee, actions, resourceArns: resources })),
      super.grantInvokeAsync(grantee),
    );
  }

  /**
   * Sets the removal policy of the `AWS::SageMaker::Endpoint` alone. Its config, its model and its role's policies are
   * replaced on most updates, so retaining those too would pile them up.
   */
  public override applyRemovalPolicy(policy: RemovalPolicy): void {
    super.applyRemovalPolicy(policy);
    if (policy !== RemovalPolicy.DESTROY)
      warn(
        this,
        'retainedEndpoint',
        "only the endpoint is retained: its config, its model and its role's policies are deleted with the stack, after which it is still billed " +
          "and cannot start an instance; to guard against deletion, use the stack's terminationProtection",
      );
  }

  /**
   * Completes the endpoint with the archives that it serves. The constructor of each subclass calls it once.
   * @internal
   */
  protected _serve(
    bindArchives: ArchiveBinder,
    { asyncInference, dataCapture }: Pick<ArchiveEndpointProps, 'asyncInference' | 'dataCapture'> = {},
  ): void {
    reportingFor(this, () => {
      const { baseProps: props, parts } = this;
      const hosting = asyncInference ? new AsyncHosting(props, asyncInference) : new RealTimeHosting(props);
      this._locateMetric = hosting.locateMetric;
      parts.asyncInference = asyncInference;
      parts.composed = composeEndpoint(parts.resources, { props, bindArchives, hosting, dataCapture });
    });
  }
}
