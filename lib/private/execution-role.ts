import { ArnFormat, Stack } from 'aws-cdk-lib';
import type { IRepository } from 'aws-cdk-lib/aws-ecr';
import { type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { IDependable } from 'constructs';
import type { ServedModels } from './served-models';

/** Lets the role pull one image, read these models, and write this endpoint's logs. Returns what a model must wait for. */
export function grantHosting(
  role: IRole,
  endpointName: string,
  repository: IRepository,
  served: ServedModels,
): IDependable[] {
  const { bucket, key, isMultiModel } = served;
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
    { actions: ['s3:GetObject'], resources: [bucket.arnForObjects(isMultiModel ? `${key}*` : key)] },
    // Without this, S3 reports a missing archive as a lack of access. A condition on the prefix would not cure that.
    ...(isMultiModel ? [{ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] }] : []),
  ];
  const added = statements.map(
    (statement) => role.addToPrincipalPolicy(new PolicyStatement(statement)).policyDependable,
  );
  return [...added, bucket.encryptionKey?.grantDecrypt(role)].filter((dependable) => dependable !== undefined);
}
