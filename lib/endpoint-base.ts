import { CfnOutput, Token } from 'aws-cdk-lib';
import { Grant, type IGrantable, type IPrincipal, type IRole, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { CfnEndpoint, CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import { Construct } from 'constructs';
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../core/assembly';
import { gpuFindings } from '../core/checks/instance';
import { describeFinding, isError } from '../core/findings';
import { INSTANCE_TYPES } from '../core/instance-table';
import { readSettings } from '../core/settings';
import { nearMatches, quote } from '../core/text';
import type { InstanceType } from './instance-type';
import { endpointNameOf } from './private/endpoint-name';
import { ContainerEnvironment } from './private/environment';
import { grantHosting } from './private/execution-role';
import { featureFindings, isolationFindings } from './private/features';
import { inferWorkersPerVcpu } from './private/inferred-workers';
import { report, reportingFor, requireProp, warn } from './private/report';
import type { Binding, ServedModels } from './private/served-models';
import { Runtime } from './runtime';

/** An update must keep the variant's name, so this never changes. */
const VARIANT_NAME = 'AllTraffic';

/** The props that every kind of endpoint takes. */
export interface EndpointBaseProps {
  /** The instance type. It also decides between the CPU image and the CUDA image. */
  readonly instanceType: InstanceType;

  /**
   * The endpoint's name. Changing it replaces the endpoint.
   * @default - made from the names of the stack and the construct
   */
  readonly endpointName?: string;

  /**
   * The number of instances.
   * @default 1
   */
  readonly instanceCount?: number;

  /**
   * The container's environment variables. They beat what the construct infers. Keep secrets out: the values are
   * visible in the template and in the console.
   * @default - only the runtime's own settings
   */
  readonly environment?: { [name: string]: string };

  /**
   * How many workers the CPU models share, for each vCPU. A count in a model's `instance_group` beats it.
   * @default - 1, or less if that many copies of a Python or JavaScript model would not fit in memory
   */
  readonly workersPerVcpu?: number;

  /**
   * Any text. Changing it rolls out new instances, which read their models again. Use it after overwriting models in
   * a bucket; a change to an asset rolls out by itself.
   * @default - none
   */
  readonly modelRevision?: string;

  /**
   * Whether to cut the container off from every network. What its models need must then be in the image.
   * @default false
   */
  readonly enableNetworkIsolation?: boolean;

  /**
   * The container that serves the models.
   * @default Runtime.bundled()
   */
  readonly runtime?: Runtime;
}

/** What the three kinds of endpoint share: a role, a model, an endpoint config and the endpoint itself. */
export abstract class EndpointBase extends Construct implements IGrantable {
  /** The endpoint's name, for `InvokeEndpoint`. A resource that uses it waits for the endpoint. */
  public readonly endpointName: string;

  /** The endpoint's ARN. */
  public readonly endpointArn: string;

  /** The type of its instances. */
  public readonly instanceType: InstanceType;

  /** The role that the container runs as. */
  public readonly role: IRole;

  /** The role, so that `bucket.grantRead(endpoint)` gives the models' code access. */
  public readonly grantPrincipal: IPrincipal;

  /** The `AWS::SageMaker::Model`. */
  public readonly cfnModel: CfnModel;

  /** The `AWS::SageMaker::EndpointConfig`. */
  public readonly cfnEndpointConfig: CfnEndpointConfig;

  /** The `AWS::SageMaker::Endpoint`. */
  public readonly cfnEndpoint: CfnEndpoint;

  protected constructor(
    scope: Construct,
    id: string,
    private readonly baseProps: EndpointBaseProps,
  ) {
    super(scope, id);
    reportingFor(this, () => this.checkProps());
    this.instanceType = baseProps.instanceType;
    this.role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') });
    this.grantPrincipal = this.role;

    // The model and the config are replaced on every change, which a fixed name would block.
    this.cfnModel = new CfnModel(this, 'Model', {
      executionRoleArn: this.role.roleArn,
      enableNetworkIsolation: baseProps.enableNetworkIsolation,
    });
    this.cfnEndpointConfig = new CfnEndpointConfig(this, 'Config', { productionVariants: [] });
    this.cfnEndpoint = new CfnEndpoint(this, 'Resource', {
      endpointName: reportingFor(this, () => endpointNameOf(this, baseProps.endpointName)),
      endpointConfigName: this.cfnEndpointConfig.attrEndpointConfigName,
    });

    this.endpointName = this.cfnEndpoint.attrEndpointName;
    this.endpointArn = this.cfnEndpoint.ref;
    new CfnOutput(this, 'EndpointName', { value: this.endpointName });
  }

  /** Lets a principal invoke this endpoint, and no other. */
  public grantInvoke(grantee: IGrantable): Grant {
    return Grant.addToPrincipal({ grantee, actions: ['sagemaker:InvokeEndpoint'], resourceArns: [this.endpointArn] });
  }

  /**
   * Completes the endpoint. Each kind calls it once, with the way it finds its models and their settings.
   * @internal
   */
  protected _serve(bindModels: (binding: Binding) => ServedModels): void {
    reportingFor(this, () => {
      const { instanceType, instanceCount = 1, runtime = Runtime.bundled(), ...props } = this.baseProps;
      const environment = new ContainerEnvironment(props.environment);
      environment.setFromProp('workersPerVcpu', props.workersPerVcpu);
      environment.setFromProp('modelRevision', props.modelRevision);
      const { pythonVersion, requirements = [], backends } = runtime._options;
      const facts = INSTANCE_TYPES.get(instanceType.name);
      const instance = facts && { ...facts, name: instanceType.name };
      const served = bindModels({ environment, pythonVersion, deployment: { instance, requirements } });
      const models = served.archives?.flatMap(({ description }) => description.models) ?? [];
      environment.infer('workersPerVcpu', String(inferWorkersPerVcpu(models, instanceType)));
      const settings = readSettings(environment.knownVariables);
      report(this, [
        ...environment.findings,
        ...(instance ? gpuFindings(instance, models, settings, requirements) : []),
      ]);
      this.validateLater(served, backends !== undefined);
      const image = runtime._bind(this, instanceType, served.archives);
      const metadata: EndpointMetadata = { constructId: this.node.id, imageVariables: image.variables };
      this.cfnEndpoint.addMetadata(ENDPOINT_METADATA_KEY, metadata);

      this.cfnModel.primaryContainer = {
        image: image.uri,
        mode: served.isMultiModel ? 'MultiModel' : 'SingleModel',
        modelDataUrl: `s3://${served.bucket.bucketName}/${served.key}`,
        environment: environment.render(),
      };
      // `cdk gc` deletes the assets whose keys no template mentions.
      if (served.assetKeys) this.cfnModel.addMetadata(ENDPOINT_METADATA_KEY, { assetKeys: served.assetKeys });
      // CreateModel checks its access to the image and the archive at once.
      this.cfnModel.node.addDependency(
        ...grantHosting(this, this.role, this.cfnEndpoint.endpointName ?? '', image.repository, served),
      );

      this.cfnEndpointConfig.productionVariants = [
        {
          variantName: VARIANT_NAME,
          modelName: this.cfnModel.attrModelName,
          instanceType: instanceType.name,
          initialInstanceCount: instanceCount,
          initialVariantWeight: 1,
          inferenceAmiVersion: image.inferenceAmiVersion,
        },
      ];
    });
  }

  /** At the end of synthesis, so that what a user sets on the L1 resources is checked too. */
  private validateLater(served: ServedModels, hasBackends: boolean): void {
    const validate = () => {
      const findings = [
        ...featureFindings(this.cfnEndpointConfig, this.instanceType, served),
        ...isolationFindings(this.cfnModel, served, hasBackends),
      ];
      report(
        this,
        findings.filter((found) => !isError(found)),
      );
      return findings.filter(isError).map((found) => `${found.code}: ${describeFinding(found)}`);
    };
    this.node.addValidation({ validate });
  }

  private checkProps(): void {
    requireProp(
      typeof this.baseProps?.instanceType?.family === 'string',
      'instanceType',
      "InstanceType.of('ml.g5.xlarge')",
    );
    const { instanceType, instanceCount = 1 } = this.baseProps;
    if (!Token.isUnresolved(instanceCount) && !(Number.isInteger(instanceCount) && instanceCount >= 1)) {
      throw new Error(`instanceCount is ${instanceCount}; it must be a whole number, 1 or more`);
    }
    if (!instanceType.isKnown) {
      const [near] = nearMatches(instanceType.name, [...INSTANCE_TYPES.keys()]);
      const image = instanceType.hasGpu ? 'CUDA' : 'CPU';
      warn(
        this,
        'unknownInstanceType',
        `${instanceType.name} is not a known instance type, so it gets the ${image} image by its name alone${near ? `; the nearest known type is ${quote(near)}` : ''}`,
      );
    }
  }
}
