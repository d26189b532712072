// The deploy function in a VPC.
import type { ISubnet, IVpc } from 'aws-cdk-lib/aws-ec2';
import type { PolicyStatementProps } from 'aws-cdk-lib/aws-iam';
import { wholeWithin } from '../common/ranges';
import type { DeployFunctionOptions } from './deploy-function-options';

/** Lambda creates and deletes the function's network interfaces as the function's role. */
export const VPC_STATEMENT: PolicyStatementProps = {
  actions: [
    'ec2:AssignPrivateIpAddresses',
    'ec2:CreateNetworkInterface',
    'ec2:DeleteNetworkInterface',
    'ec2:DescribeNetworkInterfaces',
    'ec2:DescribeSubnets',
    'ec2:UnassignPrivateIpAddresses',
  ],
  resources: ['*'],
};

export interface FunctionNetwork {
  readonly vpc: IVpc;
  /** Empty while the VPC's lookup is pending, since its subnets are only placeholders then. */
  readonly subnets: readonly ISubnet[];
}

/** Validates the options' VPC, subnets and security groups. It returns undefined if they name no VPC. */
export function functionNetworkOf({
  vpc,
  vpcSubnets,
  securityGroups,
}: DeployFunctionOptions): FunctionNetwork | undefined {
  if (!vpc) {
    if (vpcSubnets || securityGroups)
      throw new Error(
        `deployFunction.${vpcSubnets ? 'vpcSubnets' : 'securityGroups'} is given with no deployFunction.vpc; give that too`,
      );
    return undefined;
  }
  wholeWithin('the number of deployFunction.securityGroups', securityGroups?.length, 1, 5);
  const { subnets, hasPublic, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
  if (hasPublic)
    throw new Error(
      'the deploy function would be in a public subnet, where Lambda gives it no route to CloudFormation or SageMaker; select private subnets with deployFunction.vpcSubnets',
    );
  if (isPendingLookup) return { vpc, subnets: [] };
  wholeWithin('the number of subnets that deployFunction.vpcSubnets selects', subnets.length, 1, 16);
  return { vpc, subnets };
}
