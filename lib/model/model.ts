// What is served: the `AWS::SageMaker::Model`, with its container, its role and its network.
import { type IRole, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { ENDPOINT_METADATA_KEY } from '../../toolchain/deployment/assembly';
import type { ArchiveBinder } from './archives/served-archives';
import { type TimeoutProps, type Timeouts, withGivenTimeouts } from './archives/timeouts';
import { type BoundContainer, bindContainer, type ContainerProps } from './container';
import type { ContainerHost } from './container-host';
import { grantHosting } from './execution-role';
import { type JoinedVpc, joinVpc, type NetworkProps } from './network';

export interface ModelProps extends ContainerProps, NetworkProps, TimeoutProps {
  readonly role?: IRole;
  readonly enableNetworkIsolation?: boolean;
}

export interface ModelResources {
  readonly role: IRole;
  readonly cfnModel: CfnModel;
}

/** A model whose container is defined, and which is ready to be hosted. */
export interface Model extends ModelResources, BoundContainer {
  readonly timeouts: Timeouts;
  readonly vpc?: JoinedVpc;
}

/** Creates a model that has no container yet, and a role for it unless the user gave one. */
export function createModelResources(scope: Construct, props: ModelProps): ModelResources {
  const role = props.role ?? new Role(scope, 'Role', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') });
  // Every change replaces the model, which CloudFormation cannot do to a resource with a fixed name.
  const cfnModel = new CfnModel(scope, 'Model', {
    executionRoleArn: role.roleArn,
    enableNetworkIsolation: props.enableNetworkIsolation,
  });
  return { role, cfnModel };
}

export interface ModelDefinition {
  readonly props: ModelProps;
  readonly bindArchives: ArchiveBinder;
  readonly host: ContainerHost;
  /** The endpoint whose log group the container writes to. */
  readonly endpointName: string;
}

/** Gives the model its container and its network, and grants its role what those need. */
export function defineModel(scope: Construct, resources: ModelResources, definition: ModelDefinition): Model {
  const { role, cfnModel } = resources;
  const { props, bindArchives, host, endpointName } = definition;
  const container = bindContainer(scope, props, bindArchives, host);
  const { image, runtime, served, code } = container;
  cfnModel.primaryContainer = container.definition;
  // `cdk gc` deletes the assets whose keys no template mentions.
  if (served.unreferencedKeys) cfnModel.addMetadata(ENDPOINT_METADATA_KEY, { assetKeys: served.unreferencedKeys });
  // CreateModel checks its access to the image and the archive right away, so the policies must exist first.
  const locations = [served.location, code.location].flatMap((location) => location ?? []);
  cfnModel.node.addDependency(...grantHosting(scope, role, endpointName, image, locations));
  const vpc = joinVpc(scope, cfnModel, role, props);
  const timeouts = withGivenTimeouts(served.defaultTimeouts(runtime.buildOptions !== undefined, code.isUnseen), props);
  return { role, cfnModel, ...container, timeouts, vpc };
}
