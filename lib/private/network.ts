import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import type { EndpointBaseProps } from '../endpoint-props';
import { attachPolicy } from './policy';
import { wholeWithin } from './ranges';
import { warn } from './report';

const NETWORK_ACTIONS = [
  'CreateNetworkInterface',
  'CreateNetworkInterfacePermission',
  'DeleteNetworkInterface',
  'DeleteNetworkInterfacePermission',
  'DescribeDhcpOptions',
  'DescribeNetworkInterfaces',
  'DescribeSecurityGroups',
  'DescribeSubnets',
  'DescribeVpcs',
];

/** Puts the model in the VPC, if there is one. */
export function joinVpc(
  scope: Construct,
  model: CfnModel,
  role: IRole,
  { vpc, vpcSubnets, securityGroups }: EndpointBaseProps,
): Connections | undefined {
  if (!vpc) {
    if (vpcSubnets || securityGroups)
      throw new Error(`${vpcSubnets ? 'vpcSubnets' : 'securityGroups'} is given with no vpc; give that too`);
    return undefined;
  }
  const selected = vpc.selectSubnets(vpcSubnets);
  const groups = securityGroups ?? [new SecurityGroup(scope, 'SecurityGroup', { vpc })];
  wholeWithin('the number of securityGroups', groups.length, 1, 5);
  if (!selected.isPendingLookup) {
    wholeWithin('the number of subnets that vpcSubnets selects', selected.subnetIds.length, 1, 16);
    if (new Set(selected.availabilityZones).size < 2)
      warn(
        scope,
        'oneZone',
        'the subnets are all in one zone, and SageMaker asks for two; select more with vpcSubnets',
      );
    if (selected.hasPublic)
      warn(
        scope,
        'publicSubnets',
        'instances get no public address, so in a public subnet they reach S3 only through a gateway endpoint; add one, or select private subnets',
      );
  }
  model.vpcConfig = { subnets: selected.subnetIds, securityGroupIds: groups.map((group) => group.securityGroupId) };
  const statement = { actions: NETWORK_ACTIONS.map((action) => `ec2:${action}`), resources: ['*'] };
  model.node.addDependency(
    attachPolicy(
      scope,
      'NetworkAccess',
      role,
      [statement],
      'SageMaker makes and names the network interfaces, and Describe actions take no resource',
    ),
    selected.internetConnectivityEstablished,
  );
  return new Connections({ securityGroups: groups });
}
