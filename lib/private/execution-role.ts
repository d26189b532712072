import { createHash } from 'node:crypto';
import { ArnFormat, Stack, Token } from 'aws-cdk-lib';
import type { IRole, Policy, PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { Construct, IDependable } from 'constructs';
import { logGroupOf } from '../../core/base/platform';
import { attachPolicy, keyStatements } from './policy';
import type { ServedModels } from './served-models';

export function logGroupArn(scope: Construct, endpointName: string): string {
  return Stack.of(scope).formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: logGroupOf(endpointName),
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}

/** Lets the role pull one image, read these models, and write this endpoint's logs. Returns what a model must wait for. */
export function grantHosting(
  scope: Construct,
  role: IRole,
  endpointName: string,
  repositoryArn: string,
  served: ServedModels,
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
  return [hosting, grantSources(scope, role, repositoryArn, served)];
}

/**
 * A policy for each place of the image and the models, and not one that is edited: the old instances serve until a
 * rollout ends, and must still read the old ones. CloudFormation deletes the old policy only then.
 */
function grantSources(
  scope: Construct,
  role: IRole,
  repositoryArn: string,
  { bucket, key, isMultiModel, isUncompressed }: ServedModels,
): Policy {
  // A token's text depends on the order in which the app made it.
  const places = [bucket.bucketName, key, repositoryArn.split(':repository/')[1] ?? ''].map((text) =>
    Token.isUnresolved(text) ? '' : text,
  );
  const id = createHash('sha256')
    .update(JSON.stringify([bucket.node.addr, ...places]))
    .digest('hex')
    .slice(0, 8);
  const isFolder = isMultiModel || isUncompressed;
  const statements: PolicyStatementProps[] = [
    {
      actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
      resources: [repositoryArn],
    },
    { actions: ['s3:GetObject'], resources: [bucket.arnForObjects(isFolder ? `${key}*` : key)] },
    ...keyStatements([bucket.encryptionKey], 'Decrypt'),
  ];
  // Without this, S3 reports a missing archive as a lack of access. A condition on the prefix would not cure that.
  if (isFolder) statements.push({ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] });
  return attachPolicy(
    scope,
    `ModelAccess${id}`,
    role,
    statements,
    isFolder || repositoryArn.endsWith('*')
      ? 'it reads a whole folder of models, or an image whose repository only a deployment can tell'
      : undefined,
  );
}
