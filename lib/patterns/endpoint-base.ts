import type { ScalableTarget } from 'aws-cdk-lib/aws-applicationautoscaling';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { reportingFor } from '../common/report';
import type { EndpointReference } from '../endpoint/endpoint-reference';
import { ImportedEndpoint } from '../endpoint/imported-endpoint';
import { AsyncHosting } from '../hosting/async/async-hosting';
import type { AsyncInferenceOptions, AsyncLocations } from '../hosting/async/async-inference-options';
import { asyncCallerStatements, asyncLocationsOf } from '../hosting/async/async-storage';
import { checkInstanceType } from '../hosting/instances/check-instance-type';
import type { InstanceType } from '../hosting/instances/instance-type';
import { RealTimeHosting } from '../hosting/real-time/real-time-hosting';
import type { ArchiveBinder } from '../model/archives/served-archives';
import { createModel } from '../model/model';
import { connectionsOf } from '../model/network';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { type ComposedEndpoint, composeEndpoint } from './compose-endpoint';
import { addVariantTo, type VariantParent } from './compose-variant';
import type { EndpointBaseProps } from './endpoint-props';
import { HostedEndpoint } from './hosted-endpoint';
import type { ProductionVariant, VariantProps } from './production-variant';

/** The base of the endpoints whose instances each run one container, in real time or with asynchronous inference. */
export abstract class EndpointBase extends HostedEndpoint implements IConnectable {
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

  /** The type of its instances. */
  public readonly instanceType: InstanceType;

  /** The `AWS::SageMaker::Model`. */
  public readonly cfnModel: CfnModel;

  private readonly parts: { composed?: ComposedEndpoint; asyncInference?: AsyncInferenceOptions } = {};

  protected constructor(
    scope: Construct,
    id: string,
    private readonly baseProps: EndpointBaseProps,
  ) {
    super(scope, id, baseProps);
    reportingFor(this, () => checkInstanceType(this, baseProps?.instanceType));
    this.instanceType = baseProps.instanceType;
    this.cfnModel = createModel(this, this.role, baseProps.enableNetworkIsolation);
  }

  /** The target that `autoScaling` scales, to which you can add schedules and policies. */
  public get scalableTarget(): ScalableTarget | undefined {
    return this.parts.composed?.scalableTarget;
  }

  /** The container's network connections. It throws unless the endpoint is in a VPC. */
  public get connections(): Connections {
    return connectionsOf(this, this.parts.composed?.model.vpc);
  }

  /** The bucket and the prefixes of its requests and responses. It throws unless the endpoint is asynchronous. */
  public get asyncLocations(): AsyncLocations {
    if (!this.parts.asyncInference)
      throw new Error(
        `${this.node.path} has no asyncLocations, because it is a real-time endpoint; give it asyncInference`,
      );
    return asyncLocationsOf(this.parts.asyncInference, this._plainName);
  }

  /**
   * Adds a production variant: another model on instances of its own, which gets a share of the requests. The
   * endpoint's own variant, `AllTraffic`, has the weight 1. It is not for a multi-model or an asynchronous endpoint.
   *
   * @param id the variant's name, which a caller may give as `TargetVariant`
   */
  public addVariant(id: string, props: VariantProps): ProductionVariant {
    return addVariantTo(this.asParent(), { id, props, isShadow: false });
  }

  /**
   * Adds a shadow variant, which gets a copy of the requests, and whose responses no caller sees. An endpoint may have
   * one, and then no added production variant.
   *
   * @param id the variant's name
   */
  public addShadowVariant(id: string, props: VariantProps): ProductionVariant {
    return addVariantTo(this.asParent(), { id, props, isShadow: true });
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
   * Completes the endpoint with the archives that it serves. The constructor of each subclass calls it once.
   * @internal
   */
  protected _serve(
    bindArchives: ArchiveBinder,
    { asyncInference, dataCapture }: Pick<ArchiveEndpointProps, 'asyncInference' | 'dataCapture'> = {},
  ): void {
    reportingFor(this, () => {
      const { baseProps: props, parts, cfnModel } = this;
      const hosting = asyncInference ? new AsyncHosting(props, asyncInference) : new RealTimeHosting(props);
      for (const type of hosting.fallbacks) checkInstanceType(this, type);
      this._locateMetric = hosting.locateMetric;
      parts.asyncInference = asyncInference;
      parts.composed = composeEndpoint(this._resources, { props, cfnModel, bindArchives, hosting, dataCapture });
      this._monitoring = parts.composed.monitoring;
    });
  }

  private asParent(): VariantParent {
    const { composed } = this.parts;
    if (!composed) throw new Error(`${this.node.path} serves nothing of its own, so it can take no other variant`);
    return { resources: this._resources, props: this.baseProps, composed };
  }
}
