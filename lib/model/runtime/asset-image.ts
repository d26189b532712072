// An image that `cdk deploy` builds from a user's own Dockerfile.
import { Stack } from 'aws-cdk-lib';
import type { DockerImageAsset } from 'aws-cdk-lib/aws-ecr-assets';
import type { Construct } from 'constructs';
import { DOCKER_OUTPUT } from '../../../toolchain/image/context';
import { hasArmProcessor, type Machine } from '../../common/machine';
import { warn } from '../../common/report';
import { checkImageFits } from './image-fit';
import type { ImageLocation } from './serving-image';

/** The part of an asset's entry in the asset manifest that decides whether SageMaker can run the image. */
interface BuildSettings {
  readonly platform?: string;
  readonly dockerOutputs?: readonly string[];
}

export function assetImage(scope: Construct, machine: Machine, asset: DockerImageAsset): ImageLocation {
  const [stack, publisher] = [topStackOf(scope), topStackOf(asset)];
  checkImageFits(scope, machine, publisher.region, asset.imageUri);
  // An asset's URI refers to no resource, so nothing else would deploy the stack that publishes it first.
  if (publisher !== stack) dependOn(stack, publisher, `${scope.node.path} runs the image ${asset.node.path}`);
  const settings = buildSettingsOf(asset, publisher);
  if (settings) {
    checkPlatform(scope, machine, settings);
    checkManifest(scope, settings);
  }
  return { uri: asset.imageUri, repositoryArn: asset.repository.repositoryArn };
}

function checkPlatform(scope: Construct, machine: Machine, { platform }: BuildSettings): void {
  const architecture = hasArmProcessor(machine) ? 'arm64' : 'amd64';
  const fix = `give the asset platform: Platform.LINUX_${architecture.toUpperCase()}`;
  if (platform === undefined)
    warn(
      scope,
      'imagePlatform',
      `the image asset names no platform, so it is built for whichever machine deploys it, and ${machine.name} needs linux/${architecture}; ${fix}`,
    );
  else if (!new RegExp(`^linux/${architecture}(/v\\d+)?$`).test(platform))
    throw new Error(
      `the image asset is built for ${platform}, and ${machine.name} needs linux/${architecture}; ${fix}`,
    );
}

function checkManifest(scope: Construct, { dockerOutputs = [] }: BuildSettings): void {
  if (dockerOutputs.some((output) => output.split(',').includes('oci-mediatypes=false'))) return;
  warn(
    scope,
    'imageManifest',
    `the image asset may be built with an OCI manifest, which SageMaker refuses; give it outputs: ['${DOCKER_OUTPUT}'], or with Podman set BUILDAH_FORMAT=docker`,
  );
}

/**
 * A `DockerImageAsset` keeps no record of its platform, so this reads what it gave to the stack's synthesizer. That
 * field is private to the CDK and a custom synthesizer may lack it, in which case the asset goes unchecked.
 */
function buildSettingsOf(asset: DockerImageAsset, publisher: Stack): BuildSettings | undefined {
  const { assetManifest } = publisher.synthesizer as {
    assetManifest?: { dockerImages?: Record<string, { source?: BuildSettings }> };
  };
  // An asset's id is its hash, after its `assetName` if it has one.
  return Object.entries(assetManifest?.dockerImages ?? {}).find(([id]) => id.endsWith(asset.assetHash))?.[1].source;
}

/** A nested stack's assets are published with the stack at the top. */
function topStackOf(scope: Construct): Stack {
  const stack = Stack.of(scope);
  return stack.nestedStackParent ? topStackOf(stack.nestedStackParent) : stack;
}

/** Later releases of aws-cdk-lib deprecate `addDependency` for a method that the oldest supported one lacks. */
function dependOn(stack: Stack & { addStackDependency?: Stack['addDependency'] }, target: Stack, reason: string): void {
  (stack.addStackDependency ?? stack.addDependency).call(stack, target, reason);
}
