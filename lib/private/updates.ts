import type { IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint } from 'aws-cdk-lib/aws-sagemaker';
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
