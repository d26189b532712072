import { createHash } from 'node:crypto';
import { ArnFormat, Stack, Token } from 'aws-cdk-lib';
import type { IRepository } from 'aws-cdk-lib/aws-ecr';
import { type IRole, Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct, IDependable } from 'constructs';
import type { ServedModels } from './served-models';

/** Lets the role pull one image, read these models, and write this endpoint's logs. Returns what a model must wait for. */
export function grantHosting(
  scope: Construct,
  role: IRole,
  endpointName: string,
  repository: IRepository,
  served: ServedModels,
): IDependable[] {
  const logGroup = Stack.of(role).formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: `/aws/sagemaker/Endpoints/${endpointName}`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  const statements = [
    {
      actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
      resources: [repository.repositoryArn],
    },
    // These two cannot be limited to a resource.
    { actions: ['cloudwatch:PutMetricData', 'ecr:GetAuthorizationToken'], resources: ['*'] },
    {
      actions: ['logs:CreateLogGroup', 'logs:CreateLogStream', 'logs:DescribeLogStreams', 'logs:PutLogEvents'],
      resources: [logGroup, `${logGroup}:*`],
    },
  ];
  const added = statements.map(
    (statement) => role.addToPrincipalPolicy(new PolicyStatement(statement)).policyDependable,
  );
  return [...added, grantModelAccess(scope, role, served), served.bucket.encryptionKey?.grantDecrypt(role)].filter(
    (dependable) => dependable !== undefined,
  );
}

/**
 * A policy for each location, and not one that is edited: the old instances serve until a rollout ends and must still
 * read the old archives. CloudFormation deletes the old policy only then.
 */
function grantModelAccess(scope: Construct, role: IRole, { bucket, key, isMultiModel }: ServedModels): Policy {
  // A token's text depends on the order in which the app made it.
  const location = [bucket.bucketName, key].map((text) => (Token.isUnresolved(text) ? '' : text));
  const id = createHash('sha256')
    .update(JSON.stringify([bucket.node.addr, ...location]))
    .digest('hex')
    .slice(0, 8);
  const read = new PolicyStatement({
    actions: ['s3:GetObject'],
    resources: [bucket.arnForObjects(isMultiModel ? `${key}*` : key)],
  });
  // Without this, S3 reports a missing archive as a lack of access. A condition on the prefix would not cure that.
  const list = new PolicyStatement({ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] });
  return new Policy(scope, `ModelAccess${id}`, { roles: [role], statements: isMultiModel ? [read, list] : [read] });
}
