import { ArnFormat, Stack } from 'aws-cdk-lib';
import { Alarm, CfnAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import type { UpdateStrategy } from '../update-strategy';
import type { RollbackSignal } from './alarms';
import { attachPolicy } from './policy';
import { wholeWithin } from './ranges';
import { warn } from './report';
import type { Capacity } from './scaling';

export interface GuardedUpdate {
  readonly strategy: UpdateStrategy;
  readonly capacity: Capacity;
  readonly signals: readonly RollbackSignal[];
  readonly role: IRole;
  readonly endpointName: string;
  /** Absent for an asynchronous endpoint, whose metrics are not documented to tell its fleets apart. */
  readonly config?: CfnEndpointConfig;
}

/** Has SageMaker move traffic as the strategy says, and move it back if an alarm goes off. */
export function guardUpdates(scope: Construct, endpoint: CfnEndpoint, update: GuardedUpdate): void {
  const { strategy, capacity, signals, role, endpointName, config } = update;
  const prefix = `${endpointName}-rollback-`;
  const own = signals.map((signal) => (config ? alarmOnFleet(scope, signal, config, prefix) : signal.alarm));
  const alarms = [...own, ...strategy._alarms];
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

  const ofEveryFleet = Stack.of(scope).formatArn({
    service: 'cloudwatch',
    resource: 'alarm',
    resourceName: `${prefix}*`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  const arns = alarms.map((alarm) => (config && own.includes(alarm as Alarm) ? ofEveryFleet : alarm.alarmArn));
  // An imported alarm may be a composite one.
  const mayBeComposite = alarms.some(({ node }) => !(node.defaultChild instanceof CfnAlarm));
  const statement = { actions: ['cloudwatch:DescribeAlarms'], resources: mayBeComposite ? ['*'] : [...new Set(arns)] };
  const wildcards =
    'each fleet has alarms of its own, and CloudWatch describes a composite alarm only to a role that may describe all';
  endpoint.node.addDependency(attachPolicy(scope, 'AlarmAccess', role, [statement], wildcards));
}

/**
 * An alarm on the whole endpoint stays on while a bad fleet serves, and so cancels the update that would leave it. This
 * one watches one config. Its name makes it a new alarm with each config, so it never starts in the last one's state.
 */
function alarmOnFleet(
  scope: Construct,
  { id, props }: RollbackSignal,
  config: CfnEndpointConfig,
  prefix: string,
): Alarm {
  const EndpointConfigName = config.attrEndpointConfigName;
  return new Alarm(scope, `${id}RollbackAlarm`, {
    ...props,
    alarmName: `${prefix}${id.toLowerCase()}-${EndpointConfigName}`,
    metric: props.metric.with({ dimensionsMap: { ...props.metric.dimensions, EndpointConfigName } }),
  });
}

/**
 * An update would otherwise go back to the first number of instances. Data capture is retained with it unless excluded.
 * One that may sleep does go back, since an update with no instance would succeed whatever the model does.
 */
export function keepCapacity(endpoint: CfnEndpoint, { maySleep }: Capacity): void {
  const excluded = ['DataCaptureConfig', ...(maySleep ? ['DesiredInstanceCount'] : [])];
  endpoint.retainAllVariantProperties = true;
  endpoint.excludeRetainedVariantProperties = excluded.map((variantPropertyType) => ({ variantPropertyType }));
}
