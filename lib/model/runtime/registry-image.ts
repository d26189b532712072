// An image in ECR that is given by its URI: one of AWS's, or one that a team has built.
import { Fn, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { quote } from '../../../core/base/text';
import type { Machine } from '../../common/machine';
import { awsAccount } from './aws-accounts';
import { checkImageFits } from './image-fit';
import type { ImageLocation } from './serving-image';

const TOKEN = String.raw`\$\{Token\[[^\]]+\]\}`;
const ECR_IMAGE = new RegExp(
  String.raw`^(?:(\d{12}|${TOKEN})\.dkr\.ecr(?:-fips)?\.([a-z\d-]+|${TOKEN})\.[^/]+/)?((?:[a-z\d._/-]|${TOKEN})+)[:@]\S+$`,
);

const IS_TOKEN = new RegExp(`^${TOKEN}$`);

export interface RegistryImageProps {
  /** A whole image URI, or only a repository and a tag, which are then looked for in `account`. */
  readonly image: string;
  /** By default, the account that holds AWS's containers in the stack's region. */
  readonly account?: string;
  /** AWS keeps its first Triton images in other accounts than the rest. */
  readonly isEarlyTriton?: boolean;
}

/** Throws unless `image` is an ECR image URI. With `mayBeShort`, a repository and a tag are enough. */
export function checkImageName(image: string, mayBeShort: boolean): void {
  const [, account, , repository] = ECR_IMAGE.exec(image) ?? [];
  if (account || IS_TOKEN.test(image) || (mayBeShort && repository && !repository.includes('/'))) return;
  const short = mayBeShort ? ", or one of AWS's such as 'pytorch-inference:2.6.0-gpu-py312'" : '';
  throw new Error(
    `the image is ${quote(String(image))}; give one in ECR, as ACCOUNT.dkr.ecr.REGION.amazonaws.com/REPOSITORY:TAG${short}`,
  );
}

export function registryImage(scope: Construct, machine: Machine, props: RegistryImageProps): ImageLocation {
  const stack = Stack.of(scope);
  // If the whole URI is a token, CloudFormation can split the account out of it but not the repository.
  const [, written, region = stack.region, resourceName] = IS_TOKEN.test(props.image)
    ? ['', Fn.select(0, Fn.split('.', props.image)), undefined, '*']
    : (ECR_IMAGE.exec(props.image) ?? []);
  checkImageFits(scope, machine, region, props.image);
  const account = written ?? props.account ?? awsAccount(stack, props.isEarlyTriton);
  return {
    uri: written ? props.image : `${account}.dkr.ecr.${region}.${stack.urlSuffix}/${props.image}`,
    repositoryArn: stack.formatArn({ service: 'ecr', account, region, resource: 'repository', resourceName }),
  };
}
