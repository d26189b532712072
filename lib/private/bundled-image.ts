import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { IRepository } from 'aws-cdk-lib/aws-ecr';
import { DockerImageAsset, Platform } from 'aws-cdk-lib/aws-ecr-assets';
import type { Construct } from 'constructs';
import type { ModelDescription } from '../../core/archive/description';
import type { RuntimePackage } from '../../core/backends';
import { manifestWith, readRuntimeManifest } from '../../core/runtime-manifest';
import type { InstanceType } from '../instance-type';
import { stageOf } from './model-assets';
import { warn } from './report';

const BUNDLE_DIRECTORY = resolve(__dirname, '..', '..', 'smserve');

/** These go together: ONNX Runtime's provider links CUDA 13, which needs the AMI's driver 580. */
const CUDA = { image: 'nvidia/cuda:13.0.2-cudnn-runtime-ubuntu24.04', ami: 'al2023-ami-sagemaker-inference-gpu-4-1' };

const TOO_OLD_FOR_CUDA = ['p2', 'p3'];
const TOO_NEW_FOR_AMI = ['g7'];
const ARM_FAMILY = /^[cmrgt]\d+g[dn]?$|-gb\d+$/;
const OTHER_ACCELERATOR_FAMILY = /^(inf|trn|dl)\d/;

export interface ServingImage {
  readonly uri: string;
  readonly repository: IRepository;
  readonly inferenceAmiVersion?: string;
}

export interface BundledImageProps {
  readonly instanceType: InstanceType;
  readonly models?: readonly ModelDescription[];
  readonly inferenceAmiVersion?: string;
  readonly buildOutputs?: string[];
}

/** Declares the image asset. It holds no weights, so retraining a model does not rebuild it. */
export function bundledImage(scope: Construct, props: BundledImageProps): ServingImage {
  const { instanceType, models } = props;
  checkInstanceType(scope, instanceType);
  const needsPython = models?.some((model) => model.backend === 'python') ?? true;
  const asset = new DockerImageAsset(scope, 'Image', {
    directory: stageBuildContext(
      scope,
      models?.flatMap((model) => model.packages),
    ),
    platform: Platform.LINUX_AMD64,
    outputs: props.buildOutputs ?? ['type=docker'],
    buildArgs: {
      ...(instanceType.hasGpu ? { FLAVOR: 'cuda', BASE_IMAGE: CUDA.image } : { FLAVOR: 'cpu' }),
      WITH_PYTHON: String(needsPython),
    },
  });
  const needsAmi = instanceType.hasGpu && !TOO_NEW_FOR_AMI.includes(instanceType.family);
  return {
    uri: asset.imageUri,
    repository: asset.repository,
    inferenceAmiVersion: props.inferenceAmiVersion ?? (needsAmi ? CUDA.ami : undefined),
  };
}

function checkInstanceType(scope: Construct, { name, family, gpuName }: InstanceType): void {
  if (ARM_FAMILY.test(family)) {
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

/** The built server, with a manifest of the packages that these models need, or of all where they are unknown. */
function stageBuildContext(scope: Construct, needed: readonly RuntimePackage[] | undefined): string {
  const manifest = readRuntimeManifest(BUNDLE_DIRECTORY);
  const packages = (Object.keys(manifest.dependencies) as RuntimePackage[]).filter(
    (name) => needed?.includes(name) ?? true,
  );
  // The CDK remembers a folder's hash by its path, so each content needs a path of its own.
  const directory = resolve(stageOf(scope).assetOutdir, ['smserve-image', ...packages].join('_'));
  rmSync(directory, { recursive: true, force: true });
  cpSync(BUNDLE_DIRECTORY, directory, { recursive: true, filter: (path) => !path.endsWith('__pycache__') });
  writeFileSync(join(directory, 'package.json'), manifestWith(manifest, packages));
  return directory;
}
