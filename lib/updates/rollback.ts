import { ArnFormat, Stack } from 'aws-cdk-lib';
import { Alarm, CfnAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { attachPolicy } from '../common/policy';
import { wholeWithin } from '../common/ranges';
import { warn } from '../common/report';
import type { EndpointResources } from '../endpoint/resources';
import type { Hosting } from '../hosting/hosting';
import type { CreatedAlarm } from '../monitoring/alarms';
import type { UpdateStrategy } from './update-strategy';

/** Has SageMaker shift traffic as the strategy says, and roll the update back if an alarm goes off. */
export function guardUpdates(
  { endpoint: scope, name, role, config, cfnEndpoint }: EndpointResources,
  strategy: UpdateStrategy,
  { capacity, hasMetricsByConfig }: Hosting,
  endpointAlarms: readonly CreatedAlarm[],
): void {
  const prefix = `${name}-rollback-`;
  const own = endpointAlarms
    .filter(({ rollsBack }) => rollsBack)
    .map((created) => (hasMetricsByConfig ? alarmOnFleet(scope, created, config, prefix) : created.alarm));
  const alarms = [...own, ...strategy._alarms];
  wholeWithin("the number of alarms that roll an update back, with the endpoint's own,", alarms.length, 0, 10);
  const rollback = alarms.length > 0 ? { alarms: alarms.map(({ alarmName }) => ({ alarmName })) } : undefined;
  cfnEndpoint.deploymentConfig = { ...strategy._render(capacity), autoRollbackConfiguration: rollback };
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
  const arns = alarms.map((alarm) =>
    hasMetricsByConfig && own.includes(alarm as Alarm) ? ofEveryFleet : alarm.alarmArn,
  );
  // An imported alarm may be a composite one, which CloudWatch describes only to a role that may describe every alarm.
  const mayBeComposite = alarms.some(({ node }) => !(node.defaultChild instanceof CfnAlarm));
  const statement = { actions: ['cloudwatch:DescribeAlarms'], resources: mayBeComposite ? ['*'] : [...new Set(arns)] };
  const wildcardReason =
    'each fleet has alarms of its own, and CloudWatch describes a composite alarm only to a role that may describe all';
  cfnEndpoint.node.addDependency(attachPolicy(scope, 'AlarmAccess', role, [statement], wildcardReason));
}

/**
 * An alarm on the whole endpoint stays on while a bad fleet serves, and so cancels the update that would replace that
 * fleet. So this copy watches a single config. The config is in its name, so each config gets a new alarm,
 * which does not start in the state of the previous one.
 */
function alarmOnFleet(scope: Construct, { id, props }: CreatedAlarm, config: CfnEndpointConfig, prefix: string): Alarm {
  const EndpointConfigName = config.attrEndpointConfigName;
  return new Alarm(scope, `${id}RollbackAlarm`, {
    ...props,
    alarmName: `${prefix}${id.toLowerCase()}-${EndpointConfigName}`,
    metric: props.metric.with({ dimensionsMap: { ...props.metric.dimensions, EndpointConfigName } }),
  });
}
