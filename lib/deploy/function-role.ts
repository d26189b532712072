import { Stack } from 'aws-cdk-lib';
import {
  type CfnPolicy,
  type IRole,
  type Policy,
  type PolicyStatementProps,
  Role,
  ServicePrincipal,
} from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { attachPolicy } from '../common/policy';
import { warn } from '../common/report';
import { textOf } from '../common/template-text';

const LAMBDA = 'lambda.amazonaws.com';

/** The deploy function's role, whether it is new or the user's. */
export class FunctionRole {
  /** The role as the Lambda function should be given it. */
  readonly forFunction: IRole;
  private readonly role: IRole;
  private readonly policies: Policy[] = [];

  constructor(
    private readonly scope: Construct,
    given: IRole | undefined,
  ) {
    this.role = given ?? new Role(scope, 'Role', { assumedBy: new ServicePrincipal(LAMBDA) });
    // A function depends on every policy of its role. Those of a user's role may depend on the endpoint, which depends
    // on the function, so the function gets only the role's ARN.
    this.forFunction = given ? Role.fromRoleArn(scope, 'GivenRole', given.roleArn, { mutable: false }) : this.role;
    if (given) scope.node.addValidation({ validate: () => this.warnOfMissingAccess() });
  }

  /** Gives the role a policy, and returns it so that what needs the access can depend on it. */
  allow(id: string, statements: readonly PolicyStatementProps[], wildcardReason?: string): Policy {
    const policy = attachPolicy(this.scope, id, this.role, statements, wildcardReason);
    this.policies.push(policy);
    return policy;
  }

  private warnOfMissingAccess(): string[] {
    const { scope, role } = this;
    const stack = Stack.of(scope);
    const trust = role instanceof Role && role.assumeRolePolicy;
    if (trust && !JSON.stringify(Stack.of(role).resolve(trust)).includes(LAMBDA))
      warn(
        scope,
        'deployFunctionTrust',
        `deployFunction.role does not trust ${LAMBDA}, so Lambda will refuse it; add that service to the role's assumedBy`,
      );
    const lines = this.policies
      .filter(({ node }) => !stack.resolve((node.defaultChild as CfnPolicy).roles)?.length)
      .flatMap(({ document }) => stack.resolve(document).Statement)
      .map(({ Action, Resource }) => `  ${listOf(Action)} on ${listOf(Resource)}`);
    if (lines.length > 0)
      warn(
        scope,
        'deployFunctionRole',
        [
          `deployFunction.role cannot be changed from here, so it must already trust ${LAMBDA} and allow:`,
          ...lines,
          '',
        ].join('\n'),
      );
    return [];
  }
}

function listOf(values: unknown): string {
  return [values].flat().map(textOf).join(', ');
}
