import { createHash } from 'node:crypto';
import { Token } from 'aws-cdk-lib';
import {
  type IRole,
  type Policy,
  PolicyStatement,
  type PolicyStatementProps,
  Role,
  ServicePrincipal,
} from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { attachPolicy, keyStatements } from '../common/policy';
import { logGroupArn } from '../endpoint/names';
import type { EndpointResources } from '../endpoint/resources';
import type { ArchiveLocation } from './archives/served-archives';
import type { ImageLocation } from './runtime/serving-image';

const LOG_ACTIONS = ['logs:CreateLogGroup', 'logs:CreateLogStream', 'logs:DescribeLogStreams', 'logs:PutLogEvents'];

/** The start of the id of each policy that reads a model. A hash of the model's location follows it. */
export const SOURCES_POLICY_PREFIX = 'ModelAccess';

const SOURCES_WILDCARD_REASON =
  'it reads a whole folder of models, or an image whose repository is known only at deployment';

export function createRole(scope: Construct): IRole {
  return new Role(scope, 'Role', { assumedBy: new ServicePrincipal('sagemaker.amazonaws.com') });
}

/** The policy that lets the role publish metrics, sign in to ECR, and write to the endpoint's log groups. */
export class HostingAccess {
  readonly policy: Policy;
  private readonly logs: PolicyStatement;

  constructor(scope: Construct, role: IRole, logGroupName: string) {
    const logGroup = logGroupArn(scope, logGroupName);
    this.logs = new PolicyStatement({ actions: LOG_ACTIONS, resources: [logGroup, `${logGroup}:*`] });
    this.policy = attachPolicy(
      scope,
      'Hosting',
      role,
      [{ actions: ['cloudwatch:PutMetricData', 'ecr:GetAuthorizationToken'], resources: ['*'] }],
      "PutMetricData and GetAuthorizationToken cannot be limited to a resource, and each instance names its own stream in the endpoint's log group",
    );
    this.policy.addStatements(this.logs);
  }

  /** It adds one resource and no statement, because IAM allows a role only 10,240 characters of policies. */
  addLogGroup(logGroupName: string): void {
    this.logs.addResources(`${logGroupArn(this.policy, logGroupName)}:*`);
  }
}

/**
 * Lets the role pull one image, and read the archives and the code. A new location gets a new policy, not an edit of
 * the old one. The old instances serve until a rollout ends and must still read from the old location, and
 * CloudFormation deletes their policy only then.
 */
export function grantSources(
  scope: Construct,
  role: IRole,
  image: ImageLocation,
  locations: readonly ArchiveLocation[],
): Policy {
  const id = `${SOURCES_POLICY_PREFIX}${idOf([...placesOf(locations), repositoryOf(image)])}`;
  const hasWildcard = locations.some(({ isPrefix }) => isPrefix) || image.repositoryArn.endsWith('*');
  const statements = [pullStatement(image), ...readStatements(locations)];
  return attachPolicy(scope, id, role, statements, hasWildcard ? SOURCES_WILDCARD_REASON : undefined);
}

/** The same for a variant or a component. Those of an endpoint share a policy for each repository, which saves room. */
export function grantAddedSources(
  scope: Construct,
  { endpoint, role }: EndpointResources,
  image: ImageLocation,
  locations: readonly ArchiveLocation[],
): Policy[] {
  const reasonIf = (hasWildcard: boolean) => (hasWildcard ? SOURCES_WILDCARD_REASON : undefined);
  const pullId = `ImageAccess${idOf([repositoryOf(image)])}`;
  const pull =
    (endpoint.node.tryFindChild(pullId) as Policy | undefined) ??
    attachPolicy(endpoint, pullId, role, [], reasonIf(image.repositoryArn.endsWith('*')));
  // Two repositories may have the same id, and the CDK removes a statement that a policy has twice.
  pull.addStatements(new PolicyStatement(pullStatement(image)));
  if (locations.length === 0) return [pull];
  const reason = reasonIf(locations.some(({ isPrefix }) => isPrefix));
  return [
    pull,
    attachPolicy(
      scope,
      `${SOURCES_POLICY_PREFIX}${idOf(placesOf(locations))}`,
      role,
      readStatements(locations),
      reason,
    ),
  ];
}

/** Tokens are left out of the id, because a token's text depends on the order in which the app created it. */
function idOf(texts: readonly string[]): string {
  return createHash('sha256')
    .update(JSON.stringify(texts.map((text) => (Token.isUnresolved(text) ? '' : text))))
    .digest('hex')
    .slice(0, 8);
}

function repositoryOf({ repositoryArn, repositoryId }: ImageLocation): string {
  return repositoryId ?? repositoryArn.split(':repository/')[1] ?? '';
}

function placesOf(locations: readonly ArchiveLocation[]): string[] {
  return locations.flatMap(({ bucket, key }) => [bucket.node.addr, bucket.bucketName, key]);
}

function pullStatement({ repositoryArn }: ImageLocation): PolicyStatementProps {
  return {
    actions: ['ecr:BatchCheckLayerAvailability', 'ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
    resources: [repositoryArn],
  };
}

function readStatements(locations: readonly ArchiveLocation[]): PolicyStatementProps[] {
  return locations.flatMap(({ bucket, key, isPrefix }) => [
    { actions: ['s3:GetObject'], resources: [bucket.arnForObjects(isPrefix ? `${key}*` : key)] },
    ...keyStatements([bucket.encryptionKey], 'Decrypt'),
    // Without this, S3 reports a missing archive as access denied, as it does if a condition limits the prefix.
    ...(isPrefix ? [{ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] }] : []),
  ]);
}
