import { Names } from 'aws-cdk-lib';
import { type IRole, Policy, PolicyStatement, type PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { countTowardsLimit } from './policy-size';
import { acknowledge } from './report';

/**
 * Gives a role a policy of only these statements. It is created in `scope`, whichever stack the role is in.
 *
 * `wildcardReason` tells cdk-nag why a resource has a wildcard. It covers this policy alone, so cdk-nag still reports
 * on whatever a user grants to the same role.
 */
export function attachPolicy(
  scope: Construct,
  id: string,
  role: IRole,
  statements: readonly PolicyStatementProps[],
  wildcardReason?: string,
): Policy {
  const policy = new Policy(scope, id, {
    // The default name is the logical id, which could clash with that of another stack that shares the role.
    policyName: `${Names.uniqueResourceName(scope, { maxLength: 100 })}${id}`,
    statements: statements.map((each) => new PolicyStatement(each)),
  });
  // Unlike `policy.attachToRole`, this lets an immutable role decline the policy.
  role.attachInlinePolicy(policy);
  countTowardsLimit(role, policy);
  if (wildcardReason) acknowledge(policy, 'AwsSolutions-IAM5', wildcardReason);
  return policy;
}

/**
 * Statements that allow KMS actions on keys. `key.grant` would write to the role's default policy, which may depend on
 * the endpoint, and so cannot be a dependency of the model.
 */
export function keyStatements(
  keys: readonly (IKey | undefined)[],
  ...actions: readonly string[]
): PolicyStatementProps[] {
  const resources = [...new Set(keys.flatMap((key) => key?.keyArn ?? []))];
  return resources.length > 0 ? [{ actions: actions.map((action) => `kms:${action}`), resources }] : [];
}
