import { createHash } from 'node:crypto';
import { Token } from 'aws-cdk-lib';
import type { IRole, Policy, PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { Construct, IDependable } from 'constructs';
import { attachPolicy, keyStatements } from '../common/policy';
import { logGroupArn } from '../endpoint/names';
import type { ArchiveLocation } from './archives/served-archives';
import type { ImageLocation } from './runtime/serving-image';

/** Lets the role pull one image, read the archives and the code, and write this endpoint's logs. It returns the policies. */
export function grantHosting(
  scope: Construct,
  role: IRole,
  endpointName: string,
  image: ImageLocation,
  locations: readonly ArchiveLocation[],
): IDependable[] {
  const logGroup = logGroupArn(scope, endpointName);
  const hosting = attachPolicy(
    scope,
    'Hosting',
    role,
    [
      { actions: ['cloudwatch:PutMetricData', 'ecr:GetAuthorizationToken'], resources: ['*'] },
      {
        actions: ['logs:CreateLogGroup', 'logs:CreateLogStream', 'logs:DescribeLogStreams', 'logs:PutLogEvents'],
        resources: [logGroup, `${logGroup}:*`],
      },
    ],
    "PutMetricData and GetAuthorizationToken cannot be limited to a resource, and each instance names its own stream in the endpoint's log group",
  );
  return [hosting, grantSources(scope, role, image, locations)];
}

/**
 * A new location of the image or the archives gets a new policy, not an edit of the old one. The old instances serve
 * until a rollout ends and must still read from the old location, and CloudFormation deletes their policy only then.
 */
function grantSources(
  scope: Construct,
  role: IRole,
  { repositoryArn, repositoryId }: ImageLocation,
  locations: readonly ArchiveLocation[],
): Policy {
  // Tokens are left out of the id, because a token's text depends on the order in which the app created it.
  const repository = repositoryId ?? repositoryArn.split(':repository/')[1] ?? '';
  const places = locations.flatMap(({ bucket, key }) => [bucket.node.addr, bucket.bucketName, key]);
  const id = createHash('sha256')
    .update(JSON.stringify([...places, repository].map((text) => (Token.isUnresolved(text) ? '' : text))))
    .digest('hex')
    .slice(0, 8);
  const statements: PolicyStatementProps[] = [
    {
      actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
      resources: [repositoryArn],
    },
    ...locations.flatMap(({ bucket, key, isPrefix }) => [
      { actions: ['s3:GetObject'], resources: [bucket.arnForObjects(isPrefix ? `${key}*` : key)] },
      ...keyStatements([bucket.encryptionKey], 'Decrypt'),
      // Without this, S3 reports a missing archive as access denied, as it does if a condition limits the prefix.
      ...(isPrefix ? [{ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] }] : []),
    ]),
  ];
  return attachPolicy(
    scope,
    `ModelAccess${id}`,
    role,
    statements,
    locations.some(({ isPrefix }) => isPrefix) || repositoryArn.endsWith('*')
      ? 'it reads a whole folder of models, or an image whose repository is known only at deployment'
      : undefined,
  );
}
