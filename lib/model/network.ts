import { Connections, type ISecurityGroup, type IVpc, SecurityGroup, type SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpointConfig, CfnModel } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct, IDependable } from 'constructs';
import type { NetworkProperties } from '../../toolchain/deployment/smoke-plan';
import { attachPolicy } from '../common/policy';
import { wholeWithin } from '../common/ranges';
import { warn } from '../common/report';
import { isolatedSubnets } from '../common/subnets';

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

export interface NetworkProps {
  readonly vpc?: IVpc;
  readonly vpcSubnets?: SubnetSelection;
  readonly securityGroups?: ISecurityGroup[];
}

export interface JoinedVpc {
  readonly connections: Connections;
  readonly properties: NetworkProperties;
  /** The policy that lets SageMaker create and delete the network interfaces. */
  readonly access: IDependable;
  /** The routes and gateways that the subnets need. */
  readonly connectivity: IDependable;
  /** Whether no subnet has a route out of the VPC. Routes may be added until synthesis, so it is asked only then. */
  isIsolated(): boolean;
}

/** Throws unless the endpoint is in a VPC. */
export function connectionsOf(endpoint: Construct, vpc: JoinedVpc | undefined): Connections {
  if (!vpc) throw new Error(`${endpoint.node.path} has no connections, because it is in no VPC; give it a vpc`);
  return vpc.connections;
}

/** Puts a model in the VPC, or the config of an endpoint that has no model of its own. */
export function placeInVpc(resource: CfnModel | CfnEndpointConfig, vpc: JoinedVpc): void {
  const { SubnetIds, SecurityGroupIds } = vpc.properties;
  resource.vpcConfig = { subnets: [...SubnetIds], securityGroupIds: [...SecurityGroupIds] };
  resource.node.addDependency(vpc.access, vpc.connectivity);
}

/** Creates what an endpoint needs to be in the VPC that the props name. It returns undefined if they name none. */
export function joinVpc(
  scope: Construct,
  role: IRole,
  { vpc, vpcSubnets, securityGroups }: NetworkProps,
): JoinedVpc | undefined {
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
  const [SubnetIds, SecurityGroupIds] = [selected.subnetIds, groups.map((group) => group.securityGroupId)];
  const access = attachPolicy(
    scope,
    'NetworkAccess',
    role,
    [{ actions: NETWORK_ACTIONS.map((action) => `ec2:${action}`), resources: ['*'] }],
    'SageMaker makes and names the network interfaces, and Describe actions take no resource',
  );
  return {
    connections: new Connections({ securityGroups: groups }),
    properties: { SubnetIds, SecurityGroupIds, IsShared: String(securityGroups !== undefined) },
    access,
    connectivity: selected.internetConnectivityEstablished,
    isIsolated: () =>
      !selected.isPendingLookup && isolatedSubnets(scope, vpc, selected.subnets).length === selected.subnets.length,
  };
}
