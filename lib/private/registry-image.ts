// An image that is already in ECR: one of AWS's, or one that a team built from `smserve image`.
import { CfnMapping, Fn, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { quote } from '../../core/text';
import type { InstanceType } from '../instance-type';
import { warn } from './report';
import { amiFor, type ServingImage } from './serving-image';

const USUAL_ACCOUNT = '763104351884';
const USUAL_REGIONS = `us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1 eu-west-1 eu-west-2 eu-west-3 eu-central-1
eu-north-1 ap-south-1 ap-northeast-1 ap-northeast-2 ap-southeast-1 ap-southeast-2`;

/** The accounts of AWS's Deep Learning Containers, as version 2.27 of the `sagemaker-core` package lists them. */
const ACCOUNTS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(USUAL_REGIONS.split(/\s/).map((region) => [region, USUAL_ACCOUNT])),
  'af-south-1': '626614931356',
  'ap-east-1': '871362719292',
  'ap-east-2': '975050140332',
  'ap-northeast-3': '364406365360',
  'ap-south-2': '772153158452',
  'ap-southeast-3': '907027046896',
  'ap-southeast-4': '457447274322',
  'ap-southeast-5': '550225433462',
  'ap-southeast-6': '633930458069',
  'ap-southeast-7': '590183813437',
  'ca-west-1': '204538143572',
  'cn-north-1': '727897471807',
  'cn-northwest-1': '727897471807',
  'eu-central-2': '380420809688',
  'eu-south-1': '692866216735',
  'eu-south-2': '503227376785',
  'il-central-1': '780543022126',
  'me-central-1': '914824155844',
  'me-south-1': '217643126080',
  'mx-central-1': '637423239942',
};

const TOKEN = String.raw`\$\{Token\[[^\]]+\]\}`;
const ECR_IMAGE = new RegExp(
  String.raw`^(?:(\d{12}|${TOKEN})\.dkr\.ecr(?:-fips)?\.([a-z\d-]+|${TOKEN})\.[^/]+/)?((?:[a-z\d._/-]|${TOKEN})+)[:@]\S+$`,
);

const IS_TOKEN = new RegExp(`^${TOKEN}$`);

export interface RegistryImageProps {
  /** A whole address, or a repository and tag in `account`. */
  readonly image: string;
  /** By default that of AWS's containers in the stack's region. */
  readonly account?: string;
  readonly cudaMajor: number;
  readonly inferenceAmiVersion?: string;
}

/** Throws unless it is an address in ECR, or where `mayBeShort` a repository and a tag. */
export function checkImageName(image: string, mayBeShort: boolean): void {
  const [, account, , repository] = ECR_IMAGE.exec(image) ?? [];
  if (account || IS_TOKEN.test(image) || (mayBeShort && repository && !repository.includes('/'))) return;
  const short = mayBeShort ? ", or one of AWS's such as 'pytorch-inference:2.6.0-gpu-py312'" : '';
  throw new Error(
    `the image is ${quote(String(image))}; give one in ECR, as ACCOUNT.dkr.ecr.REGION.amazonaws.com/REPOSITORY:TAG${short}`,
  );
}

export function registryImage(scope: Construct, instanceType: InstanceType, props: RegistryImageProps): ServingImage {
  const stack = Stack.of(scope);
  // Of an address such as a DockerImageAsset's, CloudFormation can take the account, but not the repository.
  const [, written, region = stack.region, resourceName] = IS_TOKEN.test(props.image)
    ? ['', Fn.select(0, Fn.split('.', props.image)), undefined, '*']
    : (ECR_IMAGE.exec(props.image) ?? []);
  if (region !== stack.region && !Token.isUnresolved(region + stack.region))
    throw new Error(
      `the image is in ${region} and the stack in ${stack.region}, and SageMaker pulls only within a region; use a copy there`,
    );
  const processor = /:.*-(cpu|gpu)\b/.exec(props.image)?.[1];
  if (processor && (processor === 'gpu') !== instanceType.hasGpu)
    warn(
      scope,
      'imageProcessor',
      `the image is for the ${processor.toUpperCase()}, and ${instanceType.name} has ${instanceType.hasGpu ? 'a' : 'no'} GPU; choose the other image`,
    );

  const account = written ?? props.account ?? awsAccount(stack);
  return {
    uri: written ? props.image : `${account}.dkr.ecr.${region}.${stack.urlSuffix}/${props.image}`,
    repositoryArn: stack.formatArn({ service: 'ecr', account, region, resource: 'repository', resourceName }),
    inferenceAmiVersion: props.inferenceAmiVersion ?? amiFor(instanceType, props.cudaMajor),
  };
}

function awsAccount(stack: Stack): string {
  if (Token.isUnresolved(stack.region)) {
    const [id, regions] = [
      'AwsContainerAccounts',
      Object.entries(ACCOUNTS).map(([region, account]) => [region, { account }]),
    ];
    const mapping =
      (stack.node.tryFindChild(id) as CfnMapping | undefined) ??
      new CfnMapping(stack, id, { mapping: Object.fromEntries(regions) });
    return mapping.findInMap(stack.region, 'account');
  }
  const account = ACCOUNTS[stack.region];
  if (!account)
    throw new Error(
      `the account of AWS's containers in ${stack.region} is unknown here; give the runtime's option account`,
    );
  return account;
}
