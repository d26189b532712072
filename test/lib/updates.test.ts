import { CfnParameter, Duration, Lazy, Stack } from 'aws-cdk-lib';
import { Alarm, AlarmRule, AlarmState, type CfnAlarm, CompositeAlarm, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { describe, expect, test } from 'vitest';
import { MultiModelEndpoint, UpdateStrategy } from '../../dist/lib';
import {
  bucketOf,
  endpointOf,
  named,
  policyText,
  propertiesOf,
  resourcesOf,
  stackWith,
  variantOf,
  warningsOf,
} from '../support/stacks';

const SCALED = { autoScaling: { maxInstances: 3, concurrentRequests: 1 } };

const alarmIn = (stack: Stack, id: string, alarmName?: string) =>
  new Alarm(stack, id, {
    alarmName,
    metric: new Metric({ namespace: 'n', metricName: 'm' }),
    threshold: 1,
    evaluationPeriods: 1,
  });
const guardedBy = (alarmOf, more = {}) =>
  stackWith((scope) => ({
    updateStrategy: UpdateStrategy.blueGreen({ alarms: alarmOf ? [alarmOf(scope)] : [] }),
    ...more,
  }));
const rollbackAlarmsOf = (stack: Stack) =>
  endpointOf(stack).DeploymentConfig.AutoRollbackConfiguration.Alarms.map(
    ({ AlarmName }) => AlarmName.Ref ?? AlarmName,
  );
const configIdOf = (stack: Stack) => endpointOf(stack).EndpointConfigName['Fn::GetAtt'][0];

describe('a strategy', () => {
  const ONE = { Type: 'INSTANCE_COUNT', Value: 1 };
  const routing = (TrafficRoutingConfiguration: object) => ({ BlueGreenUpdatePolicy: { TrafficRoutingConfiguration } });

  test.each([
    [UpdateStrategy.blueGreen(), 1, routing({ Type: 'ALL_AT_ONCE', WaitIntervalInSeconds: 300 })],
    [
      UpdateStrategy.canary({ bakeTime: Duration.seconds(0) }),
      2,
      routing({ Type: 'CANARY', WaitIntervalInSeconds: 0, CanarySize: ONE }),
    ],
    [UpdateStrategy.linear(), 20, routing({ Type: 'LINEAR', LinearStepSize: { Type: 'CAPACITY_PERCENT', Value: 10 } })],
    [
      UpdateStrategy.rolling({ stepPercent: 25 }),
      4,
      { RollingUpdatePolicy: { MaximumBatchSize: { Type: 'CAPACITY_PERCENT', Value: 25 } } },
    ],
  ])('strategy %#', (updateStrategy, instanceCount, expected) => {
    expect(endpointOf(stackWith({ updateStrategy, instanceCount })).DeploymentConfig).toMatchObject(expected);
  });

  test('warns where nothing could roll an update back, and not on a multi-model endpoint as such', () => {
    const updateStrategy = UpdateStrategy.blueGreen();
    expect(warningsOf(stackWith({ updateStrategy, monitoring: { alarms: false } }))).toEqual([
      expect.stringContaining('noRollbackAlarms'),
    ]);
    expect(warningsOf(stackWith({ updateStrategy }, MultiModelEndpoint))).toEqual([]);
  });

  test('that moves in steps is told to the deploy function, which may count the instances', () => {
    const stack = stackWith({ updateStrategy: UpdateStrategy.canary(), instanceCount: 2, endpointName: 'Shop' });
    expect(propertiesOf(stack, 'Custom::SmservePreparation')).toMatchObject({
      MinInstances: '2',
      SteppedUpdate: 'canary',
    });
    expect(JSON.stringify(resourcesOf(stack, 'AWS::IAM::Policy'))).toMatch(
      /sagemaker:DescribeEndpoint.*:endpoint\/shop"/,
    );
  });
});

describe('the alarms that roll back', () => {
  test("watch the new config alone, and are new with each config, beside the user's", () => {
    const stack = guardedBy((scope) => alarmIn(scope, 'Mine'));
    const [alarms, config] = [resourcesOf(stack, 'AWS::CloudWatch::Alarm'), endpointOf(stack).EndpointConfigName];
    expect(rollbackAlarmsOf(stack)).toEqual(['EErrorsRollbackAlarm', 'ELatencyRollbackAlarm', 'Mine'].map(named));
    for (const id of ['Errors', 'Latency']) {
      const [ofAll, ofNew] = [alarms[`E${id}Alarm`], alarms[`E${id}RollbackAlarm`]];
      expect(ofNew).toEqual({
        ...ofAll,
        AlarmName: { 'Fn::Join': ['', [`e-rollback-${id.toLowerCase()}-`, config]] },
        Dimensions: [{ Name: 'EndpointConfigName', Value: config }, ...ofAll.Dimensions],
      });
    }
    expect(endpointOf(stack).DependsOn).toContainEqual(named('EAlarmAccess'));
  });

  test('watch the whole of an asynchronous endpoint, whose metrics have no such dimension', () => {
    const stack = stackWith((scope) => ({
      updateStrategy: UpdateStrategy.blueGreen(),
      asyncInference: { bucket: bucketOf(scope) },
    }));
    expect(rollbackAlarmsOf(stack)).toEqual([named('EErrorsAlarm')]);
  });

  test('may be described by the role, on * only where one may be composite', () => {
    const resourceOf = (alarmOf) => JSON.parse(policyText(guardedBy(alarmOf), 'EAlarmAccess')).Statement[0].Resource;
    const composite = (scope) =>
      new CompositeAlarm(scope, 'C', { alarmRule: AlarmRule.fromAlarm(alarmIn(scope, 'A'), AlarmState.ALARM) });
    expect(JSON.stringify(resourceOf((scope) => alarmIn(scope, 'Mine')))).toMatch(/:alarm:e-rollback-\*.*"Mine/);
    expect([composite, (scope) => Alarm.fromAlarmName(scope, 'A', 'mine')].map(resourceOf)).toEqual(['*', '*']);
  });
});

describe("the config's id", () => {
  test('is that of the first release, for an endpoint with no strategy', () => {
    expect([{}, SCALED].map((props) => configIdOf(stackWith(props)))).toEqual(['EConfigFFF60DB0', 'EConfig0895919C']);
  });

  test("changes with each of the endpoint's own settings", () => {
    const changedLater = guardedBy((scope) => alarmIn(scope, 'A', 'first'));
    (changedLater.node.findChild('A').node.defaultChild as CfnAlarm).alarmName = 'third';
    const stacks = [
      stackWith(),
      stackWith(SCALED),
      guardedBy(undefined),
      guardedBy(undefined, SCALED),
      stackWith({ updateStrategy: UpdateStrategy.blueGreen({ bakeTime: Duration.seconds(60) }) }),
      ...['first', 'second'].map((name) => guardedBy((scope) => alarmIn(scope, 'A', name))),
      ...['first', 'second'].map((name) => guardedBy((scope) => Alarm.fromAlarmName(scope, 'A', name))),
      changedLater,
      ...['One', 'Other'].map((id) => guardedBy((scope) => alarmIn(new Stack(scope.node.root, id), 'A', 'first'))),
    ];
    expect(new Set(stacks.map(configIdOf)).size).toBe(stacks.length);
  });

  test('stays through an edit that changes no setting', () => {
    const withToken = (others: number) =>
      stackWith((scope) => {
        for (let index = 0; index < others; index++) Lazy.number({ produce: () => index });
        const stepPercent = new CfnParameter(scope, 'Step', { type: 'Number' }).valueAsNumber;
        return { updateStrategy: UpdateStrategy.linear({ stepPercent }), instanceCount: 4 };
      });
    expect(configIdOf(withToken(3))).toBe(configIdOf(withToken(0)));
    const imported = (id: string) => guardedBy((scope) => Alarm.fromAlarmName(scope, id, 'mine'));
    expect(configIdOf(imported('Old'))).toBe(configIdOf(imported('New')));
  });

  test('resolves no lazy value before synthesis', () => {
    let name = 'early';
    const stack = guardedBy((scope) => alarmIn(scope, 'A', Lazy.string({ produce: () => name })));
    name = 'late';
    expect(configIdOf(stack)).toBe(configIdOf(guardedBy((scope) => alarmIn(scope, 'A', 'late'))));
  });

  test("stays the user's own, if they set one", () => {
    const stack = guardedBy(undefined);
    stack.endpoint.cfnEndpointConfig.overrideLogicalId('Mine');
    expect(configIdOf(stack)).toBe('Mine');
  });
});

test('scaling waits for the smoke test', () => {
  const [target] = Object.values(resourcesOf(stackWith(SCALED), 'AWS::ApplicationAutoScaling::ScalableTarget'));
  expect(target.DependsOn).toContainEqual(named('EDeploySmokeTest'));
});

test('an update of an endpoint that scales to zero starts an instance, and any other keeps its capacity', () => {
  const from = (minInstances: number) =>
    stackWith((scope) => ({
      asyncInference: { bucket: bucketOf(scope) },
      autoScaling: { minInstances, maxInstances: 3 },
    }));
  const notRetained = (stack: Stack) =>
    endpointOf(stack).ExcludeRetainedVariantProperties.map((each) => each.VariantPropertyType);
  expect(notRetained(from(0))).toEqual(['DataCaptureConfig', 'DesiredInstanceCount']);
  expect(variantOf(from(0)).InitialInstanceCount).toBe(1);
  expect(notRetained(from(1))).toEqual(['DataCaptureConfig']);
});
