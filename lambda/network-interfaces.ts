// SageMaker removes an endpoint's network interfaces minutes after the endpoint, and does so as the endpoint's role.
import { setTimeout as sleep } from 'node:timers/promises';
import { EC2Client, type NetworkInterface, paginateDescribeNetworkInterfaces } from '@aws-sdk/client-ec2';
import { messageOf } from '../core/errors';
import type { NetworkProperties } from '../core/smoke-plan';
import { pauseMs } from './retries';

/** Holds back the deletion of the role's policy, the security group and the subnets, until nothing needs them. */
export async function waitForInterfaces(network: NetworkProperties, deadline: number): Promise<void> {
  const client = new EC2Client({ maxAttempts: 8 });
  try {
    for (let round = 1; ; round++) {
      const left = await interfacesIn(client, network).catch((error: unknown) => {
        // A stack must stay deletable where the function may not look.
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

async function interfacesIn(client: EC2Client, { SubnetIds, SecurityGroupIds }: NetworkProperties): Promise<string[]> {
  const Filters = [
    { Name: 'subnet-id', Values: [...SubnetIds] },
    { Name: 'group-id', Values: [...SecurityGroupIds] },
  ];
  const found: NetworkInterface[] = [];
  for await (const page of paginateDescribeNetworkInterfaces({ client, pageSize: 1000 }, { Filters }))
    found.push(...(page.NetworkInterfaces ?? []));
  // The filter matches any of the groups, and the endpoint's interfaces have exactly these.
  const hasTheGroups = ({ Groups = [] }: NetworkInterface) =>
    new Set(Groups.map(({ GroupId }) => GroupId)).size === new Set(SecurityGroupIds).size &&
    Groups.every(({ GroupId = '' }) => SecurityGroupIds.includes(GroupId));
  return found
    .filter((each) => hasTheGroups(each) && maybeOfSageMaker(each))
    .map((each) => each.NetworkInterfaceId ?? '');
}

/** AWS does not document how SageMaker's look, so only those that are clearly another's are passed over. */
function maybeOfSageMaker(found: NetworkInterface): boolean {
  const { Description, RequesterId, RequesterManaged, Attachment, InterfaceType = 'interface' } = found;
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
