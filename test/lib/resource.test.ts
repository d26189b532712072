// An endpoint as aws-cdk-lib's own constructs see it.
import { App, RemovalPolicy, Resource, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { RestApi, SagemakerIntegration } from 'aws-cdk-lib/aws-apigateway';
import { User } from 'aws-cdk-lib/aws-iam';
import { describe, expect, test } from 'vitest';
import { type EndpointReference, ModelSource, SingleModelEndpoint } from '../../dist/lib';
import { folder } from '../support/files';
import { bucketOf, CPU, named, newStack, propertiesOf, resourcesOf, stackWith, warningsOf } from '../support/stacks';

const ENDPOINT_ID = expect.stringMatching(/^E[0-9A-F]{8}$/);

function endpointIn(stack: Stack, props = {}) {
  const model = ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz');
  return new SingleModelEndpoint(stack, 'E', { model, instanceType: CPU, ...props });
}

describe('SagemakerIntegration', () => {
  function integrate(stack: Stack, endpoint: EndpointReference) {
    new RestApi(stack, 'Api').root.addMethod('POST', new SagemakerIntegration(endpoint));
    const [, policy] = Object.entries(resourcesOf(stack, 'AWS::IAM::Policy')).find(([id]) => id.startsWith('Api'));
    const { Uri } = propertiesOf(stack, 'AWS::ApiGateway::Method').Integration;
    return { uri: Uri['Fn::Join'][1], statements: policy.PolicyDocument.Statement };
  }

  test('invokes the endpoint, with a role that may invoke no other', () => {
    const stack = newStack();
    const { uri, statements } = integrate(stack, endpointIn(stack));
    expect(uri.slice(-3)).toEqual([
      ':runtime.sagemaker:path/endpoints/',
      { 'Fn::GetAtt': [ENDPOINT_ID, 'EndpointName'] },
      '/invocations',
    ]);
    expect(statements).toEqual([
      { Effect: 'Allow', Action: 'sagemaker:InvokeEndpoint', Resource: { Ref: ENDPOINT_ID } },
    ]);
  });

  test('takes an imported endpoint', () => {
    const stack = newStack();
    const { uri, statements } = integrate(stack, SingleModelEndpoint.fromEndpointName(stack, 'E', 'Old'));
    expect(uri.at(-1)).toBe(':runtime.sagemaker:path/endpoints/Old/invocations');
    expect(statements[0].Resource['Fn::Join'][1].at(-1)).toBe(':endpoint/old');
  });

  test('takes an endpoint of another stack, through its exports', () => {
    const models = newStack('Models');
    const api = new Stack(models.node.root, 'Front');
    const { uri, statements } = integrate(api, endpointIn(models));
    expect([uri.at(-2), statements[0].Resource]).toEqual(Array(2).fill({ 'Fn::ImportValue': named('Models:') }));
    expect(api.dependencies).toEqual([models]);
  });
});

test('an endpoint is a resource of its stack, whether it is created or imported', () => {
  const env = { account: '123456789012', region: 'eu-west-1' };
  const stack = new Stack(new App({ outdir: folder() }), 'S', { env });
  const [created, imported] = [endpointIn(stack), SingleModelEndpoint.fromEndpointName(stack, 'Old', 'old')];
  for (const endpoint of [created, imported]) {
    expect(Resource.isResource(endpoint)).toBe(true);
    expect(endpoint.stack).toBe(stack);
    expect([endpoint.env, endpoint.endpointRef]).toEqual([env, { endpointArn: endpoint.endpointArn }]);
  }
  expect(created.node.defaultChild).toBe(created.cfnEndpoint);
  expect([created, imported].map(Resource.isOwnedResource)).toEqual([true, false]);
});

test('a stack in another region that uses the endpoint is deployed after it', () => {
  const app = new App({ outdir: folder() });
  const [own, other] = ['eu-west-1', 'us-east-1'].map(
    (region) => new Stack(app, region, { env: { account: '123456789012', region }, crossRegionReferences: true }),
  );
  endpointIn(own).grantInvoke(new User(other, 'U'));
  app.synth();
  expect(other.dependencies).toEqual([own]);
});

describe('a removal policy', () => {
  const retainedTypes = (stack: Stack) =>
    Object.values<{ Type: string; DeletionPolicy?: string }>(Template.fromStack(stack).toJSON().Resources)
      .filter(({ DeletionPolicy }) => DeletionPolicy === 'Retain')
      .map(({ Type }) => Type);

  test('retains the endpoint alone, with a warning that says so', () => {
    const stack = stackWith();
    stack.endpoint.applyRemovalPolicy(RemovalPolicy.RETAIN);
    expect(retainedTypes(stack)).toEqual(['AWS::SageMaker::Endpoint']);
    expect(warningsOf(stack)).toEqual([expect.stringContaining('only the endpoint is retained')]);
  });

  test('of DESTROY gets no warning', () => {
    const stack = stackWith();
    stack.endpoint.applyRemovalPolicy(RemovalPolicy.DESTROY);
    expect([retainedTypes(stack), warningsOf(stack)]).toEqual([[], []]);
  });

  test('fails on an imported endpoint', () => {
    const imported = SingleModelEndpoint.fromEndpointName(newStack(), 'E', 'old');
    expect(() => imported.applyRemovalPolicy(RemovalPolicy.RETAIN)).toThrow('Cannot apply RemovalPolicy');
  });
});

test('an error keeps its cause, down to that of the file system', () => {
  const create = () => endpointIn(newStack(), { smokeTest: { samples: [{ file: 'no-such-sample.json' }] } });
  expect(create).toThrow(
    expect.objectContaining({
      message: expect.stringMatching(/^Test\/E: cannot read smokeTest.samples\[0\].file/),
      cause: expect.objectContaining({ cause: expect.objectContaining({ code: 'ENOENT' }) }),
    }),
  );
});
