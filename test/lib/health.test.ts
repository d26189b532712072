import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter, Duration } from 'aws-cdk-lib';
import { Schedule } from 'aws-cdk-lib/aws-events';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { describe, expect, test } from 'vitest';
import { InstanceType, ModelSource, MultiModelEndpoint, Runtime } from '../../dist/lib';
import { timeoutsToLoad } from '../../dist/lib/model/archives/timeouts';
import { describeMismatch } from '../../lambda/expected-response';
import { folder } from '../support/files';
import { pythonModel } from '../support/models';
import { asset, GPU, propertiesOf, resourcesOf, stackWith, variantOf, warningsOf } from '../support/stacks';

describe('timeouts', () => {
  const timeouts = (...args) => {
    const variant = variantOf(stackWith(...args));
    return [variant.ContainerStartupHealthCheckTimeoutInSeconds, variant.ModelDataDownloadTimeoutInSeconds];
  };
  const script = { 'code/inference.py': 'def model_fn(folder): pass', 'code/requirements.txt': 'six' };

  test.each([
    ['an ONNX model', {}, [300, 600]],
    ['code', () => ({ model: asset(pythonModel('m', 'return x')) }), [600, 600]],
    ['requirements in the image', () => ({ model: asset(script) }), [600, 600]],
    [
      'requirements installed at start',
      () => ({ model: asset(script), runtime: Runtime.pytorch('pytorch-inference:2.6.0-cpu-py312') }),
      [1200, 600],
    ],
    [
      'an archive in a bucket',
      (stack) => ({ model: ModelSource.fromBucket(new Bucket(stack, 'B'), 'm.tar.gz') }),
      [1200, 3600],
    ],
    ['those that are given', { startupTimeout: Duration.minutes(2), downloadTimeout: Duration.hours(1) }, [120, 3600]],
  ])('for %s', (_title, props, expected) => {
    expect(timeouts(props)).toEqual(expected);
  });

  test('for a multi-model endpoint, which loads nothing at start', () => {
    expect(timeouts({}, MultiModelEndpoint)).toEqual([300, undefined]);
  });

  test.each([
    [30e9, 900, 2100],
    [400e9, 3600, 3600],
  ])('grow with %d bytes, up to the limit', (sizeBytes, startup, download) => {
    expect(Object.values(timeoutsToLoad({ sizeBytes, description: { models: [{ backend: 'onnx' }] } }, true))).toEqual([
      startup,
      download,
    ]);
  });
});

describe('the smoke test', () => {
  test('follows the endpoint and its config, and the log group comes before the endpoint', () => {
    const stack = stackWith();
    expect(propertiesOf(stack, 'Custom::SmserveSmokeTest')).toMatchObject({
      Endpoint: { Ref: expect.stringMatching(/^E[0-9A-F]{8}$/) },
      Config: { 'Fn::GetAtt': [expect.stringMatching(/^EConfig/), 'EndpointConfigName'] },
    });
    expect(propertiesOf(stack, 'Custom::SmservePreparation')).toMatchObject({
      EndpointName: 'e',
      LogRetentionDays: 30,
    });
    expect(resourcesOf(stack, 'AWS::SageMaker::Endpoint').E.DependsOn).toContainEqual(
      expect.stringMatching(/^EDeployPreparation/),
    );
    expect(resourcesOf(stack, 'AWS::IAM::Policy').EDeployCallAccess.PolicyDocument.Statement).toEqual([
      {
        Action: ['sagemaker:DescribeEndpoint', 'sagemaker:InvokeEndpoint'],
        Effect: 'Allow',
        Resource: { Ref: expect.any(String) },
      },
    ]);
  });

  test('runs again when a sample changes', () => {
    const planOf = (body: string) =>
      propertiesOf(stackWith({ smokeTest: { samples: [{ body }] } }), 'Custom::SmserveSmokeTest').Plan;
    expect(new Set(['{}', '{}', '[1]'].map(planOf)).size).toBe(2);
  });

  test('can be switched off, as can the whole function', () => {
    const off = stackWith({ smokeTest: { enabled: false } });
    expect([
      resourcesOf(off, 'Custom::SmserveSmokeTest'),
      Object.keys(resourcesOf(off, 'Custom::SmservePreparation')),
    ]).toEqual([{}, ['EDeployPreparation']]);
    const bare = stackWith((stack) => stack.node.setContext('cdk-sagemaker-serving:customResources', 'false'));
    expect(resourcesOf(bare, 'AWS::Lambda::Function')).toEqual({});
  });

  test('repeats as a canary, with an alarm', () => {
    const stack = stackWith({
      smokeTest: { schedule: Schedule.rate(Duration.hours(1)) },
      monitoring: { maxIdleTime: Duration.days(1) },
    });
    expect(propertiesOf(stack, 'AWS::Events::Rule')).toMatchObject({ ScheduleExpression: 'rate(1 hour)' });
    expect(resourcesOf(stack, 'AWS::CloudWatch::Alarm').ECanaryAlarm).toMatchObject({
      Namespace: 'AWS/Lambda',
      MetricName: 'Errors',
      Threshold: 0,
    });
    expect(warningsOf(stack)).toEqual([expect.stringContaining('canaryKeepsBusy')]);
  });

  test.each([
    ['{"a": [1, 2]}', '{"b": 0, "a": [1.0005, 2]}', undefined],
    ['{"a": [1, 2]}', '{"a": [1, 2, 3]}', 'a is [1,2,3], and [1,2] was expected'],
    ['{"a": {"b": null}}', '{"a": {}}', 'a.b is absent, and null was expected'],
    ['[1000]', '[1000.9]', undefined],
    ['7', '17', 'the response is 17, and 7 was expected'],
    ['tabby', '{"label": "tabby cat"}', undefined],
    ['{"a": 1}', 'plain', `the response is 'plain', which lacks '{"a": 1}'`],
  ])('expects %s of %s', (expected, response, mismatch) => {
    expect(describeMismatch(expected, response, 1e-3)).toBe(mismatch);
  });
});

describe('alarms', () => {
  const alarms = (...args) => resourcesOf(stackWith(...args), 'AWS::CloudWatch::Alarm');
  const Dimensions = [
    { Name: 'EndpointName', Value: 'e' },
    { Name: 'VariantName', Value: 'AllTraffic' },
  ];

  test('are in the units of their metrics, and scaled to the GPUs', () => {
    expect(
      alarms({ instanceType: InstanceType.of('ml.g5.12xlarge'), monitoring: { maxLatency: Duration.millis(250) } }),
    ).toMatchObject({
      EErrorsAlarm: {
        Namespace: 'AWS/SageMaker',
        MetricName: 'Invocation5XXErrors',
        Statistic: 'Average',
        Threshold: 0.05,
        Dimensions,
      },
      ELatencyAlarm: { MetricName: 'ModelLatency', ExtendedStatistic: 'p99', Threshold: 250_000 },
      EMemoryAlarm: {
        Namespace: '/aws/sagemaker/Endpoints',
        MetricName: 'MemoryUtilization',
        Threshold: 90,
        Dimensions,
      },
      EGpuMemoryAlarm: { Namespace: '/aws/sagemaker/Endpoints', MetricName: 'GPUMemoryUtilization', Threshold: 380 },
    });
  });

  test('suit the kind of endpoint, and can be switched off', () => {
    expect(Object.keys(alarms())).toEqual(['EErrorsAlarm', 'ELatencyAlarm', 'EMemoryAlarm']);
    expect(alarms({}, MultiModelEndpoint).ECacheMissesAlarm).toMatchObject({
      MetricName: 'ModelCacheHit',
      ComparisonOperator: 'LessThanThreshold',
      Threshold: 0.75,
    });
    expect(alarms({ monitoring: { alarms: false } })).toEqual({});
  });

  test('notify a topic, and include one for idleness', () => {
    const all = alarms((stack) => ({ monitoring: { topic: new Topic(stack, 'T'), maxIdleTime: Duration.days(2) } }));
    expect(Object.values(all).map(({ AlarmActions }) => AlarmActions.length)).toEqual([1, 1, 1, 1]);
    expect(all.EIdleAlarm).toMatchObject({
      MetricName: 'Invocations',
      Period: 3600,
      EvaluationPeriods: 48,
      TreatMissingData: 'breaching',
    });
  });

  test('the dashboard shows shares of the instance, and milliseconds', () => {
    const stack = stackWith({ instanceType: GPU, monitoring: { dashboard: true } }, MultiModelEndpoint);
    const parts = propertiesOf(stack, 'AWS::CloudWatch::Dashboard').DashboardBody['Fn::Join'][1];
    const { widgets } = JSON.parse(parts.map((part) => (typeof part === 'string' ? part : 'x')).join(''));
    const graphs = Object.fromEntries(widgets.map(({ properties }) => [properties.title, JSON.stringify(properties)]));
    expect(graphs).toMatchObject({
      'Latency, ms': expect.stringMatching(/ \/ 1000.*ModelLatency/),
      'Instance, %': expect.stringMatching(/ \/ 4".*CPUUtilization/),
      'GPUs, %': expect.stringContaining('GPUMemoryUtilization'),
      Archives: expect.stringContaining('LoadedModelCount'),
      'Errors in the log': expect.stringContaining('/aws/sagemaker/Endpoints/e'),
    });
  });
});

test.each([
  [
    { startupTimeout: Duration.seconds(5) },
    'startupTimeout in seconds is 5; it must be a whole number from 60 to 3600',
  ],
  [{ downloadTimeout: 600 }, 'downloadTimeout must be a Duration'],
  [{ smokeTest: { samples: [{}] } }, 'samples[0] must have either body or file'],
  [{ smokeTest: { samples: [{ body: { a: 1 } }] } }, 'samples[0].body must be text'],
  [{ smokeTest: { samples: [{ file: 'absent.json' }] } }, 'cannot read smokeTest.samples[0].file'],
  [{ smokeTest: { samples: [{ body: '{}', targetModel: 'a.tar.gz' }] } }, 'this endpoint has one archive'],
  [
    (stack) => ({ smokeTest: { samples: [{ body: new CfnParameter(stack, 'P').valueAsString }] } }),
    'packed at synthesis',
  ],
  [
    () => ({ smokeTest: { samples: [{ file: join(folder({ a: Buffer.of(0xff, 0) }), 'a') }] } }),
    'give its contentType',
  ],
  [{ monitoring: { maxErrorPercent: 0 } }, 'monitoring.maxErrorPercent is 0'],
  [{ monitoring: { maxIdleTime: Duration.days(8) } }, 'monitoring.maxIdleTime in seconds is 691200'],
])('fails on %j', (props, message) => {
  expect(() => stackWith(props)).toThrow(message);
});

test('fails on a sample past the payload limit', () => {
  const file = join(folder({ 'a.txt': '' }), 'a.txt');
  truncateSync(file, 27e6);
  expect(() => stackWith({ smokeTest: { samples: [{ file }] } })).toThrow('is 27000000 bytes');
});

test.each([
  [
    { preloadModels: ['b.tar.gz'] },
    "preloadModels names the target model 'b.tar.gz', which is not in models; did you mean 'a.tar.gz'?",
  ],
  [{ preloadModels: ['a.tar.gz'], smokeTest: { enabled: false } }, 'loaded by the smoke test, which is off'],
])('fails on %j for many models', (props, message) => {
  expect(() => stackWith(props, MultiModelEndpoint)).toThrow(message);
});

test('CloudWatch may publish to the topic', () => {
  const stack = stackWith((scope) => ({ monitoring: { topic: new Topic(scope, 'T', { enforceSSL: true }) } }));
  expect(propertiesOf(stack, 'AWS::SNS::TopicPolicy').PolicyDocument.Statement).toContainEqual(
    expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
  );
});

test("each model's log records become metrics, once the log group exists", () => {
  const stack = stackWith({ monitoring: { perModelMetrics: true } });
  const { namespace, metricName, dimensions } = stack.endpoint.metricOfModel('Failures', 'm');
  expect(resourcesOf(stack, 'AWS::Logs::MetricFilter').EModelFailures).toMatchObject({
    LogGroupName: '/aws/sagemaker/Endpoints/e',
    FilterPattern: '{ $.event = "figures" }',
    MetricTransformations: [
      {
        MetricNamespace: namespace,
        MetricName: metricName,
        MetricValue: '$.failures',
        Dimensions: Object.keys(dimensions).map((Key) => ({ Key })),
      },
    ],
    DependsOn: [expect.stringMatching(/^EDeployPreparation/)],
  });
  expect(() => stack.endpoint.metricOfModel('Failure', 'm')).toThrow("did you mean 'Failures'");
  expect(() => stackWith({ monitoring: { perModelMetrics: true }, runtime: Runtime.triton('25.09') })).toThrow(
    "needs this package's runtime",
  );
});
