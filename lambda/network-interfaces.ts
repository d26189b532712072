// SageMaker removes an endpoint's network interfaces minutes after the endpoint, and does so as the endpoint's role.
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EC2Client, type NetworkInterface, paginateDescribeNetworkInterfaces } from '@aws-sdk/client-ec2';
import { messageOf } from '../core/base/errors';
import type { DeployVariables, NetworkProperties } from '../toolchain/deployment/smoke-plan';
import { pauseMs } from './retries';

type Network = Pick<NetworkProperties, 'SubnetIds' | 'SecurityGroupIds'>;

/**
 * The physical id changes when the endpoint moves, so that CloudFormation's clean-up waits for the network that it has
 * left.
 */
export function idOfNetwork({ SubnetIds, SecurityGroupIds }: Network): string {
  const ids = [...SubnetIds, ...SecurityGroupIds].sort();
  return createHash('sha256').update(ids.join()).digest('hex').slice(0, 32);
}

/** Holds back the deletion of the role's policy, the security group and the subnets, until nothing needs them. */
export async function waitForInterfaces(
  network: NetworkProperties,
  variables: DeployVariables,
  deadline: number,
): Promise<void> {
  const { SUBNET_IDS = '', SECURITY_GROUP_IDS = '' } = variables;
  const current = { SubnetIds: SUBNET_IDS.split(','), SecurityGroupIds: SECURITY_GROUP_IDS.split(',') };
  // After a move, the new fleet's interfaces may be in some of the old subnets, and will stay.
  const staying = idOfNetwork(current) === idOfNetwork(network) ? undefined : current;
  const client = new EC2Client({ maxAttempts: 8 });
  try {
    for (let round = 1; ; round++) {
      const left = await interfacesIn(client, network, staying).catch((error: unknown) => {
        // A stack must stay deletable even if the function is not allowed to list the interfaces.
        console.warn(`The network interfaces cannot be listed, so they are not waited for: ${messageOf(error)}`);
        return [];
      });
      if (left.length === 0) return;
      if (Date.now() + pauseMs(round) > deadline) return giveUp(left, network);
      await sleep(pauseMs(round));
    }
  } finally {
    client.destroy();
  }
}

async function interfacesIn(client: EC2Client, network: Network, staying?: Network): Promise<string[]> {
  const Filters = [
    { Name: 'subnet-id', Values: [...network.SubnetIds] },
    { Name: 'group-id', Values: [...network.SecurityGroupIds] },
  ];
  const found: NetworkInterface[] = [];
  for await (const page of paginateDescribeNetworkInterfaces({ client, pageSize: 1000 }, { Filters }))
    found.push(...(page.NetworkInterfaces ?? []));
  return found
    .filter((each) => isIn(network, each) && !(staying && isIn(staying, each)) && mayBelongToSageMaker(each))
    .map((each) => each.NetworkInterfaceId ?? '');
}

/** EC2's filter matches any of the groups, and an endpoint's interfaces have exactly these. */
function isIn({ SubnetIds, SecurityGroupIds }: Network, { SubnetId = '', Groups = [] }: NetworkInterface): boolean {
  const groups = new Set(Groups.map(({ GroupId }) => GroupId));
  const hasTheGroups = groups.size === new Set(SecurityGroupIds).size && SecurityGroupIds.every((id) => groups.has(id));
  return hasTheGroups && SubnetIds.includes(SubnetId);
}

/**
 * AWS does not document what SageMaker's interfaces look like, so only those that clearly belong to something else are
 * ignored.
 */
function mayBelongToSageMaker(found: NetworkInterface): boolean {
  const { Description, RequesterId, RequesterManaged, Attachment, InterfaceType = 'interface' } = found;
  // The deploy function may share the network, and its interfaces are named after the stack, whose name may say
  // SageMaker.
  if (InterfaceType === 'lambda') return false;
  if (/sagemaker/i.test(`${Description} ${RequesterId}`)) return true;
  return InterfaceType === 'interface' && !RequesterManaged && !Attachment?.InstanceId;
}

function giveUp(left: readonly string[], { IsShared, SecurityGroupIds }: NetworkProperties): void {
  const interfaces = `${left.join(', ')} in ${SecurityGroupIds.join(' and ')}`;
  if (IsShared !== 'true')
    throw new Error(
      `SageMaker has not yet removed the network interfaces ${interfaces}, so its role and that group were kept. ` +
        'Delete the stack again in some minutes. If they are still there and are detached, delete them in the EC2 console first.',
    );
  console.warn(`The network interfaces ${interfaces} are still there, and are taken to be another endpoint's`);
}
