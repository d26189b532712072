import { ArnFormat, Stack } from 'aws-cdk-lib';
import { Alarm, CfnAlarm, type IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { IRole, Policy } from 'aws-cdk-lib/aws-iam';
import type { CfnEndpointConfig, CfnInferenceComponent } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { attachPolicy } from '../common/policy';
import { wholeWithin } from '../common/ranges';
import { warn } from '../common/report';
import type { EndpointResources } from '../endpoint/resources';
import type { Capacity, Hosting } from '../hosting/hosting';
import type { CreatedAlarm } from '../monitoring/alarms';
import type { UpdateStrategy } from './update-strategy';

/** Has SageMaker shift an endpoint's traffic as the strategy says, and roll the update back if an alarm goes off. */
export class UpdateGuard {
  private readonly alarms: IAlarm[] = [];
  private readonly prefix: string;

  constructor(
    private readonly resources: EndpointResources,
    private readonly strategy: UpdateStrategy,
    private readonly hosting: Hosting,
    endpointAlarms: readonly CreatedAlarm[],
  ) {
    this.prefix = `${resources.name}-rollback-`;
    this.watch(resources.endpoint, endpointAlarms, this.prefix, strategy._alarms);
    if (this.alarms.length === 0) warnOfNoAlarms(resources.endpoint);
  }

  /** Lets the alarms of another production variant roll an update back too. */
  addVariant(variant: Construct, capacity: Capacity, alarms: readonly CreatedAlarm[]): void {
    // A step is a part of each variant's instances, so each must have enough of them.
    this.strategy._render(capacity);
    this.watch(variant, alarms, `${this.prefix}${variant.node.id}-`, []);
  }

  private watch(scope: Construct, created: readonly CreatedAlarm[], prefix: string, given: readonly IAlarm[]): void {
    const { role, config, cfnEndpoint } = this.resources;
    const { capacity, hasMetricsByConfig } = this.hosting;
    const own: IAlarm[] = created
      .filter(({ rollsBack }) => rollsBack)
      .map((each) => (hasMetricsByConfig ? alarmOnFleet(scope, each, config, prefix) : each.alarm));
    const added = [...own, ...given];
    this.alarms.push(...added);
    cfnEndpoint.deploymentConfig = {
      ...this.strategy._render(capacity),
      autoRollbackConfiguration: rollbackOn(this.alarms),
    };
    if (added.length === 0) return;
    const ofEveryFleet = Stack.of(scope).formatArn({
      service: 'cloudwatch',
      resource: 'alarm',
      resourceName: `${prefix}*`,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    const arnOf = (alarm: IAlarm) => (hasMetricsByConfig && own.includes(alarm) ? ofEveryFleet : alarm.alarmArn);
    cfnEndpoint.node.addDependency(allowDescribing(scope, role, added, arnOf));
  }
}

/** Has SageMaker replace a component's copies a step at a time, and roll the update back if an alarm goes off. */
export function guardComponentUpdates(
  scope: Construct,
  { role, cfnComponent }: { readonly role: IRole; readonly cfnComponent: CfnInferenceComponent },
  strategy: UpdateStrategy,
  copies: Capacity,
  created: readonly CreatedAlarm[],
): void {
  const alarms = [...created.flatMap(({ rollsBack, alarm }) => (rollsBack ? alarm : [])), ...strategy._alarms];
  cfnComponent.deploymentConfig = {
    ...strategy._renderForCopies(copies),
    autoRollbackConfiguration: rollbackOn(alarms),
  };
  if (alarms.length === 0) warnOfNoAlarms(scope);
  else cfnComponent.node.addDependency(allowDescribing(scope, role, alarms, ({ alarmArn }) => alarmArn));
}

function rollbackOn(alarms: readonly IAlarm[]): { alarms: { alarmName: string }[] } | undefined {
  wholeWithin("the number of alarms that roll an update back, with the endpoint's own,", alarms.length, 0, 10);
  return alarms.length > 0 ? { alarms: alarms.map(({ alarmName }) => ({ alarmName })) } : undefined;
}

function warnOfNoAlarms(scope: Construct): void {
  warn(
    scope,
    'noRollbackAlarms',
    'no alarm can roll an update back; leave monitoring.alarms on, or give the strategy alarms of your own',
  );
}

function allowDescribing(
  scope: Construct,
  role: IRole,
  alarms: readonly IAlarm[],
  arnOf: (alarm: IAlarm) => string,
): Policy {
  // An imported alarm may be a composite one, which CloudWatch describes only to a role that may describe every alarm.
  const mayBeComposite = alarms.some(({ node }) => !(node.defaultChild instanceof CfnAlarm));
  const resources = mayBeComposite ? ['*'] : [...new Set(alarms.map(arnOf))];
  const wildcardReason =
    'each fleet has alarms of its own, and CloudWatch describes a composite alarm only to a role that may describe all';
  return attachPolicy(
    scope,
    'AlarmAccess',
    role,
    [{ actions: ['cloudwatch:DescribeAlarms'], resources }],
    wildcardReason,
  );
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
