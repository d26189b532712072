import { CfnOutput, RemovalPolicy } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { IGrantable, IPrincipal, IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import { reportingFor, warn } from '../common/report';
import { EndpointReference } from '../endpoint/endpoint-reference';
import { endpointNameOf } from '../endpoint/names';
import { createEndpointResources, type EndpointResources } from '../endpoint/resources';
import { createRole } from '../model/execution-role';
import type { Monitoring } from './monitor';
import type { EndpointOptions } from './shared-options';

/** An endpoint that this app creates, however it is hosted. */
export abstract class HostedEndpoint extends EndpointReference implements IGrantable {
  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it gets a dependency on the endpoint. */
  public readonly endpointName: string;

  /** The endpoint's ARN. */
  public readonly endpointArn: string;

  /** The name of the log group that its containers write to. An inference component has one of its own. */
  public readonly logGroupName: string;

  /** The execution role, which its containers run as. */
  public readonly role: IRole;

  /** The execution role as a principal, so that `bucket.grantRead(endpoint)` gives the models' code access. */
  public readonly grantPrincipal: IPrincipal;

  /** The `AWS::SageMaker::EndpointConfig`. */
  public readonly cfnEndpointConfig: CfnEndpointConfig;

  /** The `AWS::SageMaker::Endpoint`, which is the construct's default child. */
  public readonly cfnEndpoint: CfnEndpoint;

  /** @internal */
  protected readonly _plainName: string;

  /** @internal */
  protected readonly _resources: EndpointResources;

  /** @internal */
  protected _monitoring?: Monitoring;

  protected constructor(scope: Construct, id: string, options: EndpointOptions = {}) {
    super(scope, id);
    this._plainName = reportingFor(this, () => endpointNameOf(this, options.endpointName));
    this.logGroupName = logGroupOf(this._plainName);
    this.role = options.role ?? createRole(this);
    this.grantPrincipal = this.role;
    this._resources = createEndpointResources(this, this._plainName, this.role);
    this.cfnEndpointConfig = this._resources.config;
    this.cfnEndpoint = this._resources.cfnEndpoint;
    // Models may use what the user grants to the role as they load, so the endpoint depends on all its policies. A role
    // that the user gave is left out, because its policies may depend on the endpoint.
    if (!options.role) this.cfnEndpoint.node.addDependency(this.role);

    this.endpointName = this.cfnEndpoint.attrEndpointName;
    this.endpointArn = this.cfnEndpoint.ref;
    new CfnOutput(this, 'EndpointName', { value: this.endpointName });
  }

  /** The endpoint's alarms, to which you can add actions. Each added variant and component has its own. */
  public get alarms(): Alarm[] {
    return this._monitoring?.alarms.map(({ alarm }) => alarm) ?? [];
  }

  /** The endpoint's dashboard, if `monitoring` asks for one. */
  public get dashboard(): Dashboard | undefined {
    return this._monitoring?.dashboard;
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
}
