// What is served: the `AWS::SageMaker::Model`, with its container, its role and its network.
import type { IRole } from 'aws-cdk-lib/aws-iam';
import { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct, IDependable } from 'constructs';
import { ENDPOINT_METADATA_KEY } from '../../toolchain/deployment/assembly';
import type { ArchiveBinder, ArchiveLocation } from './archives/served-archives';
import { type TimeoutProps, type Timeouts, withGivenTimeouts } from './archives/timeouts';
import { type BoundContainer, bindContainer, type ContainerProps } from './container';
import type { ContainerHost } from './container-host';
import { type JoinedVpc, placeInVpc } from './network';
import { recordSources } from './record-sources';
import type { ImageLocation } from './runtime/serving-image';

export interface ModelProps extends ContainerProps, TimeoutProps {}

/** A model whose container is defined, and which is ready to be hosted. */
export interface Model extends BoundContainer {
  readonly cfnModel: CfnModel;
  readonly timeouts: Timeouts;
  readonly vpc?: JoinedVpc;
}

/** Creates a model that has no container yet. */
export function createModel(scope: Construct, role: IRole, enableNetworkIsolation?: boolean): CfnModel {
  // Every change replaces the model, which CloudFormation cannot do to a resource with a fixed name.
  return new CfnModel(scope, 'Model', { executionRoleArn: role.roleArn, enableNetworkIsolation });
}

export interface ModelDefinition {
  readonly props: ModelProps;
  readonly bindArchives: ArchiveBinder;
  readonly host: ContainerHost;
  readonly vpc?: JoinedVpc;
  /** Gives the role what the container needs, and returns the policies. */
  grant(image: ImageLocation, locations: readonly ArchiveLocation[]): IDependable[];
}

/** Gives the model its container and its network, and grants its role what those need. */
export function defineModel(scope: Construct, cfnModel: CfnModel, definition: ModelDefinition): Model {
  const { props, bindArchives, host, vpc, grant } = definition;
  const container = bindContainer(scope, props, bindArchives, host);
  const { image, runtime, served, code } = container;
  cfnModel.primaryContainer = container.definition;
  recordSources(cfnModel, container);
  // `cdk gc` deletes the assets whose keys no template mentions.
  if (served.unreferencedKeys) cfnModel.addMetadata(ENDPOINT_METADATA_KEY, { assetKeys: served.unreferencedKeys });
  // CreateModel checks its access to the image and the archive right away, so the policies must exist first.
  const locations = [served.location, code.location].flatMap((location) => location ?? []);
  cfnModel.node.addDependency(...grant(image, locations));
  if (vpc) placeInVpc(cfnModel, vpc);
  const timeouts = withGivenTimeouts(served.defaultTimeouts(runtime.buildOptions !== undefined, code.isUnseen), props);
  return { cfnModel, ...container, timeouts, vpc };
}
