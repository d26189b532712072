// IAM limits the size of all a role's inline policies together. Variants and inference components each add theirs to
// one role, and CloudFormation would find the limit only in the middle of a deploy.
import { Stack } from 'aws-cdk-lib';
import type { CfnPolicy, IRole, Policy } from 'aws-cdk-lib/aws-iam';
import { type Finding, finding } from '../../core/base/findings';
import { reportAtSynthesis } from './report';
import { textOf } from './template-text';

const MAX_CHARACTERS = 10_240;
/** Past this, an update may not fit, since a model's old policy stays until its new one is in use. */
const WARNED_CHARACTERS = 8_500;

/** The shortest that these can be once they are resolved. Any other reference is taken for a short ARN. */
const SHORTEST: Readonly<Record<string, number>> = { 'AWS::Partition': 3, 'AWS::Region': 9, 'AWS::AccountId': 12 };
const SHORTEST_OTHER = 20;

const policiesOf = new WeakMap<IRole, Policy[]>();

/** Counts a policy towards its role's limit. The role's first policy reports on all of them. */
export function countTowardsLimit(role: IRole, policy: Policy): void {
  const policies = policiesOf.get(role) ?? [];
  if (policies.length === 0) reportAtSynthesis(policy, () => sizeFindings(role, policies));
  policies.push(policy);
  policiesOf.set(role, policies);
}

function sizeFindings(role: IRole, policies: readonly Policy[]): Finding[] {
  const size = policies.reduce((sum, policy) => sum + leastSizeOf(policy), 0);
  if (size <= WARNED_CHARACTERS) return [];
  const consequence = size > MAX_CHARACTERS ? '' : ', so an update that adds to them may fail';
  return [
    finding(
      'POLICIES_TOO_LARGE',
      {},
      `the policies of ${role.node.path} have at least ${size} characters, and IAM allows a role ${MAX_CHARACTERS}${consequence}`,
      'move some components or variants to an endpoint with another role, or give an immutable role that has their access already',
      size > MAX_CHARACTERS ? 'error' : 'warning',
    ),
  ];
}

function leastSizeOf(policy: Policy): number {
  const stack = Stack.of(policy);
  // An immutable role has declined the policy.
  if (!stack.resolve((policy.node.defaultChild as CfnPolicy).roles)?.length) return 0;
  const isIntrinsic = (value: unknown) => /^(Ref|Fn::)/.test(Object.keys(value ?? {})[0] ?? '');
  return JSON.stringify(stack.resolve(policy.document), (_key, value) =>
    typeof value === 'object' && isIntrinsic(value) ? textOf(value) : value,
  ).replace(/\$\{([^}]*)\}/g, (_reference, name: string) => '.'.repeat(SHORTEST[name] ?? SHORTEST_OTHER)).length;
}
