import { Names } from 'aws-cdk-lib';
import { type IRole, Policy, PolicyStatement, type PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { acknowledge } from './report';

/**
 * A policy that holds only these statements, in the endpoint's own stack wherever the role is. `wildcards` tells cdk-nag
 * and its readers why some resource has one, which leaves what a user grants to the same role in plain view.
 */
export function attachPolicy(
  scope: Construct,
  id: string,
  role: IRole,
  statements: readonly PolicyStatementProps[],
  wildcards?: string,
): Policy {
  const policy = new Policy(scope, id, {
    // By default it would be the logical id, which another stack that shares the role may have too.
    policyName: `${Names.uniqueResourceName(scope, { maxLength: 100 })}${id}`,
    statements: statements.map((each) => new PolicyStatement(each)),
  });
  // This way round, a role that may not be changed can decline it.
  role.attachInlinePolicy(policy);
  if (wildcards) acknowledge(policy, 'AwsSolutions-IAM5', wildcards);
  return policy;
}

/** Not through `key.grant`, which writes to the role's own policy: the model waits for this, and that may wait for the model. */
export function keyStatements(
  keys: readonly (IKey | undefined)[],
  ...actions: readonly string[]
): PolicyStatementProps[] {
  const resources = [...new Set(keys.flatMap((key) => key?.keyArn ?? []))];
  return resources.length > 0 ? [{ actions: actions.map((action) => `kms:${action}`), resources }] : [];
}
