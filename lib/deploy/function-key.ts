import { ArnFormat, Stack } from 'aws-cdk-lib';
import { PolicyStatement, type PolicyStatementProps, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { keyStatements } from '../common/policy';
import { warn } from '../common/report';

const LOG_ACTIONS = [
  'kms:Decrypt',
  'kms:DescribeKey',
  'kms:Encrypt',
  'kms:GenerateDataKey',
  'kms:GenerateDataKeyWithoutPlaintext',
  'kms:ReEncryptFrom',
  'kms:ReEncryptTo',
];

function logsServiceOf(scope: Construct): string {
  return `logs.${Stack.of(scope).region}.amazonaws.com`;
}

/**
 * CloudWatch Logs refuses to create an encrypted log group unless the key's own policy lets the service use the key.
 */
export function allowLogsToUseKey(scope: Construct, key: IKey): void {
  if ('aliasName' in key)
    throw new Error(
      'deployFunction.encryptionKey is an alias, and an IAM policy cannot grant a key by the ARN of its alias; give the key itself, as from Key.fromLookup(scope, id, { aliasName })',
    );
  // CloudFormation names the log group, which depends on the key, so the key's policy cannot name that group alone.
  const logGroups = Stack.of(scope).formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  const statement = new PolicyStatement({
    principals: [new ServicePrincipal(logsServiceOf(scope))],
    actions: LOG_ACTIONS,
    resources: ['*'],
    conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups } },
  });
  if (!key.addToResourcePolicy(statement).statementAdded)
    warn(
      scope,
      'deployFunctionKey',
      "deployFunction.encryptionKey is imported, so the function's log group can be created only if the key's policy " +
        `already allows the service logs.REGION.amazonaws.com these actions: ${LOG_ACTIONS.join(', ')}`,
    );
}

/** What the function's role needs of the key, to decrypt its environment variables and to write to its log group. */
export function functionKeyStatements(scope: Construct, key: IKey): PolicyStatementProps[] {
  const conditions = { StringEquals: { 'kms:ViaService': logsServiceOf(scope) } };
  return [...keyStatements([key], 'Decrypt'), { actions: LOG_ACTIONS, resources: [key.keyArn], conditions }];
}
