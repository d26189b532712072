import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Token } from 'aws-cdk-lib';
import { DockerImageAsset, Platform } from 'aws-cdk-lib/aws-ecr-assets';
import type { Construct } from 'constructs';
import { DEFAULT_VERSIONS } from '../../../core/python/frameworks';
import { majorOf } from '../../../core/python/versions';
import { INDEX_SECRET } from '../../../core/settings/image-settings';
import { variableOf } from '../../../core/settings/settings';
import { DOCKER_OUTPUT, writeBuildContext } from '../../../toolchain/image/context';
import {
  declaredBackendFindings,
  type ImageExtras,
  type ImageOptions,
  type ImagePlan,
  type KnownArchive,
  planImage,
} from '../../../toolchain/image/plan';
import { fingerprintOf } from '../../../toolchain/packing/fingerprint';
import type { GpuTarget } from '../../../toolchain/preflight/gpu-stack';
import { OTHER_ACCELERATOR_FAMILY } from '../../../toolchain/preflight/instance-table';
import { builtDirectory, stageOf } from '../../common/directories';
import { hasArmProcessor, instanceOf, type Machine } from '../../common/machine';
import { report, warn } from '../../common/report';
import { stageWhole, writeInAssembly } from '../../common/staged-copy';
import { amiFor, cudaOfAmi, NEWEST_HOST_CUDA } from './host-image';
import type { ServingImage } from './serving-image';

const TOO_OLD_FOR_CUDA = ['p2', 'p3'];

export interface BundledImageProps extends ImageOptions {
  readonly machine: Machine;
  readonly archives?: readonly KnownArchive[];
  readonly inferenceAmiVersion?: string;
  readonly buildOutputs?: string[];
}

/** Throws for an option that no image could be built with. It runs early, because archives take long to pack. */
export function checkImageOptions({ inferenceAmiVersion, ...options }: Omit<BundledImageProps, 'machine'>): void {
  const [unresolved] = Object.entries(options).find(([, value]) => Token.isUnresolved(JSON.stringify(value))) ?? [];
  if (unresolved)
    throw new Error(`${unresolved} goes into the image, so it must be known at synthesis; pass plain text`);
  const { cudaVersion } = planImage(options, false);
  if (majorOf(cudaVersion) > NEWEST_HOST_CUDA && (!inferenceAmiVersion || cudaOfAmi(inferenceAmiVersion)))
    throw new Error(
      `cudaVersion is ${cudaVersion}, and the host images that are known here run CUDA ${NEWEST_HOST_CUDA} at most; leave it out, or name a later one in inferenceAmiVersion`,
    );
}

/** Describes the CUDA image for the archive checks. It returns undefined for a machine with no GPU. */
export function gpuTargetOf(props: Omit<BundledImageProps, 'archives'>): GpuTarget | undefined {
  const { machine, inferenceAmiVersion: ami = '', cudaVersion = DEFAULT_VERSIONS.cuda } = props;
  if (!machine.hasGpu) return undefined;
  const { name, gpuName } = machine;
  const cuda = cudaOfAmi(ami);
  return {
    cudaVersion,
    pythonVersion: props.pythonVersion,
    frameworkVersions: props.frameworkVersions,
    requirements: props.requirements,
    compatibleWith: props.compatibleWith,
    instance: { name, gpuName, computeCapability: instanceOf(machine)?.computeCapability },
    host: cuda ? { name: ami, cuda } : undefined,
  };
}

/** Declares the image asset. It holds no weights, so retraining a model does not rebuild it. */
export function bundledImage(scope: Construct, props: BundledImageProps, extras?: ImageExtras): ServingImage {
  const { machine, archives, inferenceAmiVersion, buildOutputs = [DOCKER_OUTPUT], ...options } = props;
  checkMachine(scope, machine);
  const target = gpuTargetOf(props);
  if (target) report(scope, declaredBackendFindings(options, target, archives === undefined));
  const plan = planImage(options, machine.hasGpu, archives, extras);
  const directory = stageBuildContext(scope, plan);
  const declare = () =>
    new DockerImageAsset(scope, 'Image', {
      directory,
      platform: Platform.LINUX_AMD64,
      // A user who asks for plain `type=docker` wants a Docker manifest, which newer BuildKit writes only if told to.
      outputs: buildOutputs.map((output) => (output === 'type=docker' ? DOCKER_OUTPUT : output)),
      buildSecrets: options.pythonIndexUrl
        ? { [INDEX_SECRET]: `env=${variableOf('pythonIndexCredentials')}` }
        : undefined,
    });
  const asset = stageWhole(scope, directory, declare);
  return {
    uri: asset.imageUri,
    repositoryArn: asset.repository.repositoryArn,
    inferenceAmiVersion: inferenceAmiVersion ?? amiFor(machine, majorOf(plan.cudaVersion)),
    cudaMajor: inferenceAmiVersion ? undefined : majorOf(plan.cudaVersion),
    variables: Object.keys(plan.variables).length > 0 ? plan.variables : undefined,
  };
}

function checkMachine(scope: Construct, machine: Machine): void {
  const { name, family, gpuName } = machine;
  if (hasArmProcessor(machine)) {
    throw new Error(
      `${name} has an Arm processor, and the bundled runtime's image is for x86-64; choose a type such as ml.c7i.xlarge or ml.g5.xlarge`,
    );
  }
  if (TOO_OLD_FOR_CUDA.includes(family)) {
    throw new Error(
      `the ${gpuName ?? 'GPU'} of ${name} is too old for the image's CUDA 13; choose ml.g4dn.xlarge or a later type`,
    );
  }
  if (OTHER_ACCELERATOR_FAMILY.test(family)) {
    warn(
      scope,
      'unusedAccelerator',
      `the bundled runtime would use only the CPUs of ${name}; a CPU or GPU type suits it better`,
    );
  }
}

/**
 * The build contexts that this process has written. One left by an earlier run may hold another version of the server.
 */
const written = new Set<string>();

function stageBuildContext(scope: Construct, plan: ImagePlan): string {
  // The CDK caches a folder's hash by its path, so different contents need different paths.
  const codeFolder = plan.codeFolder && fingerprintOf(plan.codeFolder);
  const content = JSON.stringify({ ...plan, codeFolder, recipes: plan.recipes.map(({ id }) => id) });
  const name = `smserve-image.${createHash('sha256').update(content).digest('hex').slice(0, 16)}`;
  const directory = resolve(stageOf(scope).assetOutdir, name);
  if (!written.has(directory) || !existsSync(directory))
    writeInAssembly(scope, directory, () => writeBuildContext(plan, builtDirectory('smserve'), directory));
  written.add(directory);
  return directory;
}
