// An image in ECR that is given by a repository construct.
import { Stack, Token } from 'aws-cdk-lib';
import type { IRepository } from 'aws-cdk-lib/aws-ecr';
import type { Construct } from 'constructs';
import { quote } from '../../../core/base/text';
import type { Machine } from '../../common/machine';
import { requireProp, warn } from '../../common/report';
import { checkImageFits } from './image-fit';
import type { ImageLocation } from './serving-image';

const TAG_OR_DIGEST = /^(\w[\w.-]{0,299}|sha256:[0-9a-f]{64})$/;

export function checkRepositoryImage(repository: IRepository, tagOrDigest: string): void {
  requireProp(
    repository?.repositoryArn !== undefined,
    'the repository',
    'Repository.fromRepositoryName(stack, id, name)',
  );
  if (typeof tagOrDigest !== 'string' || !(Token.isUnresolved(tagOrDigest) || TAG_OR_DIGEST.test(tagOrDigest)))
    throw new Error(
      `tagOrDigest is ${quote(String(tagOrDigest))}; give a tag such as 'v3', or 'sha256:' and the 64 digits of a digest`,
    );
}

export function repositoryImage(
  scope: Construct,
  machine: Machine,
  repository: IRepository,
  tagOrDigest: string,
): ImageLocation {
  const uri = repository.repositoryUriForTagOrDigest(tagOrDigest);
  const { account, region } = repository.env;
  checkImageFits(scope, machine, region, uri);
  const ownAccount = Stack.of(scope).account;
  if (account !== ownAccount && !Token.isUnresolved(account + ownAccount))
    warn(
      scope,
      'imageAccount',
      `the repository is in the account ${account}, so its own policy must let the endpoint's role pull too; ` +
        'allow ecr:BatchCheckLayerAvailability, ecr:BatchGetImage and ecr:GetDownloadUrlForLayer there',
    );
  return { uri, repositoryArn: repository.repositoryArn, repositoryId: repository.node.addr };
}
