// The wait for SageMaker's network interfaces, against moto's EC2. The test makes and removes them as SageMaker would.
import {
  CreateNetworkInterfaceCommand,
  CreateSecurityGroupCommand,
  DeleteNetworkInterfaceCommand,
  DescribeSubnetsCommand,
  EC2Client,
} from '@aws-sdk/client-ec2';
import { App } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { beforeAll, expect, test } from 'vitest';
import { listen, proxy, startMoto } from '../support/aws';
import { type DeployFunctions, deployFunctions } from '../support/deploy-function';
import { stackWith } from '../support/stacks';

const DELETE = { RequestType: 'Delete', PhysicalResourceId: 'l' };

let ec2: EC2Client;
let assembly: string;
let functions: DeployFunctions;
let [listings, isDenied] = [0, false];

beforeAll(async () => {
  const moto = await startMoto();
  ec2 = new EC2Client({ endpoint: moto });
  const watched = await proxy(moto, () => {
    listings++;
    return isDenied ? ['UnauthorizedOperation', 403] : undefined;
  });
  assembly = App.of(stackWith((scope) => ({ vpc: new Vpc(scope, 'Vpc') }))).synth().directory;
  functions = await deployFunctions(assembly, 'Test', watched);
});

/** Creates an endpoint's security group with one interface in it, which is also in `otherGroups` more groups. */
async function network(otherGroups = 0) {
  const [{ SubnetId, VpcId }] = (await ec2.send(new DescribeSubnetsCommand())).Subnets;
  const group = async () =>
    (await ec2.send(new CreateSecurityGroupCommand({ VpcId, GroupName: crypto.randomUUID(), Description: 'd' })))
      .GroupId;
  const Groups = await Promise.all(Array.from({ length: otherGroups + 1 }, group));
  const { NetworkInterfaceId } = (await ec2.send(new CreateNetworkInterfaceCommand({ SubnetId, Groups })))
    .NetworkInterface;
  const send = (event: object, seconds = 900, more = {}, current = {}) => {
    const variables = { SUBNET_IDS: SubnetId, SECURITY_GROUP_IDS: Groups[0], ...current };
    const properties = { SubnetIds: [SubnetId], SecurityGroupIds: [Groups[0]], ...more };
    return functions.send('E', 'Custom::SmserveNetworkInterfaces', event, { seconds, variables }, properties);
  };
  return { NetworkInterfaceId, SubnetId, send };
}

test('a delete waits until the interfaces are gone', async () => {
  const { NetworkInterfaceId, send } = await network();
  let hasResponded = false;
  const reply = send(DELETE).finally(() => {
    hasResponded = true;
  });
  const before = listings;
  await expect.poll(() => listings).toBeGreaterThan(before + 1);
  expect(hasResponded).toBe(false);
  await ec2.send(new DeleteNetworkInterfaceCommand({ NetworkInterfaceId }));
  expect(await reply).toMatchObject({ Status: 'SUCCESS', printed: [] });
});

test("an interface that stays fails the delete, unless the group is the user's, where it may be another endpoint's", async () => {
  const { NetworkInterfaceId, send } = await network();
  expect(await send(DELETE, 2)).toMatchObject({
    Status: 'FAILED',
    Reason: expect.stringMatching(
      `has not yet removed the network interfaces ${NetworkInterfaceId} .*Delete the stack again`,
    ),
  });
  expect((await send(DELETE, 2, { IsShared: 'true' })).Status).toBe('SUCCESS');
});

test("an interface with other groups is not the endpoint's", async () => {
  expect(await (await network(1)).send(DELETE)).toMatchObject({ Status: 'SUCCESS', printed: [] });
});

test("a Lambda function's interface is not the endpoint's, even if its description says SageMaker", async () => {
  // moto cannot create an interface of this type.
  const found = `<DescribeNetworkInterfacesResponse><networkInterfaceSet><item>
    <networkInterfaceId>eni-1</networkInterfaceId><subnetId>subnet-1</subnetId><interfaceType>lambda</interfaceType>
    <description>AWS Lambda VPC ENI-SageMakerStack-EDeployFunction</description>
    <groupSet><item><groupId>sg-1</groupId></item></groupSet>
  </item></networkInterfaceSet></DescribeNetworkInterfacesResponse>`;
  const { send } = await deployFunctions(assembly, 'Test', await listen((_request, response) => response.end(found)));
  const options = { seconds: 2, variables: { SUBNET_IDS: 'subnet-1', SECURITY_GROUP_IDS: 'sg-1' } };
  const properties = { SubnetIds: ['subnet-1'], SecurityGroupIds: ['sg-1'] };
  expect(await send('E', 'Custom::SmserveNetworkInterfaces', DELETE, options, properties)).toMatchObject({
    Status: 'SUCCESS',
    printed: [],
  });
});

test('an update that leaves the endpoint where it is keeps the id, so that nothing is deleted', async () => {
  const { send } = await network();
  const { PhysicalResourceId } = await send({});
  const update = { RequestType: 'Update', PhysicalResourceId };
  expect(await send(update, 2, { IsShared: 'true' })).toMatchObject({
    Status: 'SUCCESS',
    PhysicalResourceId,
    printed: [],
  });
});

test("a move gives a new id, and the old one's delete waits only for the interfaces that are left behind", async () => {
  const { SubnetId, send } = await network();
  const wider = { SubnetIds: [SubnetId, 'subnet-other'] };
  const { PhysicalResourceId } = await send({});
  expect((await send({ RequestType: 'Update', PhysicalResourceId }, 2, wider)).PhysicalResourceId).not.toBe(
    PhysicalResourceId,
  );

  const afterMoveTo = async (current: object) => (await send(DELETE, 2, {}, current)).Status;
  expect(await afterMoveTo({ SUBNET_IDS: wider.SubnetIds.join() })).toBe('SUCCESS');
  expect(await afterMoveTo({ SUBNET_IDS: 'subnet-other' })).toBe('FAILED');
  expect(await afterMoveTo({ SECURITY_GROUP_IDS: 'sg-other' })).toBe('FAILED');
});

test('a stack stays deletable where the interfaces may not be listed', async () => {
  const { send } = await network();
  isDenied = true;
  expect(await send(DELETE)).toMatchObject({
    Status: 'SUCCESS',
    printed: [expect.stringContaining('cannot be listed')],
  });
});
