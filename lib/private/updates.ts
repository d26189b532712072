import { createHash } from 'node:crypto';
import { Stack } from 'aws-cdk-lib';
import type { IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import type { UpdateStrategy } from '../update-strategy';
import { attachPolicy } from './policy';
import { wholeWithin } from './ranges';
import { warn } from './report';
import type { Capacity } from './scaling';

export interface GuardedUpdate {
  readonly strategy: UpdateStrategy;
  readonly capacity: Capacity;
  readonly ownAlarms: readonly IAlarm[];
  readonly role: IRole;
}

/** Has SageMaker move traffic as the strategy says, and move it back if an alarm goes off. */
export function guardUpdates(
  scope: Construct,
  endpoint: CfnEndpoint,
  { strategy, capacity, ownAlarms, role }: GuardedUpdate,
): void {
  const alarms = [...ownAlarms, ...strategy._alarms];
  wholeWithin("the number of alarms that roll an update back, with the endpoint's own,", alarms.length, 0, 10);
  const rollback = alarms.length > 0 ? { alarms: alarms.map(({ alarmName }) => ({ alarmName })) } : undefined;
  endpoint.deploymentConfig = { ...strategy._render(capacity), autoRollbackConfiguration: rollback };
  if (!rollback) {
    warn(
      scope,
      'noRollbackAlarms',
      'no alarm can roll an update back; leave monitoring.alarms on, or give the strategy alarms of your own',
    );
    return;
  }
  const statement = { actions: ['cloudwatch:DescribeAlarms'], resources: alarms.map(({ alarmArn }) => alarmArn) };
  endpoint.node.addDependency(attachPolicy(scope, 'AlarmAccess', role, [statement]));
}

/** An update would otherwise go back to the first number of instances. Data capture is retained with it unless excluded. */
export function keepCapacity(endpoint: CfnEndpoint): void {
  endpoint.retainAllVariantProperties = true;
  endpoint.excludeRetainedVariantProperties = [{ variantPropertyType: 'DataCaptureConfig' }];
}

/**
 * SageMaker refuses to update an endpoint to the config that it has, so a change to the endpoint's own properties must
 * bring a new config. `alarms` are those that roll an update back.
 */
export function renewConfigWith(config: CfnEndpointConfig, endpoint: CfnEndpoint, alarms: readonly IAlarm[]): void {
  const { deploymentConfig, retainAllVariantProperties } = endpoint;
  if (!deploymentConfig && !retainAllVariantProperties) return;
  const settings = [
    retainAllVariantProperties,
    { ...deploymentConfig, autoRollbackConfiguration: alarms.map(({ node }) => node.path) },
  ];
  const hash = createHash('sha256')
    .update(JSON.stringify([config.node.addr, settings]))
    .digest('hex')
    .slice(0, 8);
  config.overrideLogicalId(Stack.of(config).getLogicalId(config).slice(0, -hash.length) + hash.toUpperCase());
}
