// Runtimes whose image is given by an ECR repository or an image asset.
import { App, NestedStack, Stack } from 'aws-cdk-lib';
import { Repository } from 'aws-cdk-lib/aws-ecr';
import { DockerImageAsset, Platform } from 'aws-cdk-lib/aws-ecr-assets';
import { describe, expect, test } from 'vitest';
import { InstanceType, ModelServer, ModelSource, Runtime, SingleModelEndpoint } from '../../dist/lib';
import { folder } from '../support/files';
import { bucketOf, CPU, containerOf, GPU, named, resourcesOf, variantOf, warningsOf } from '../support/stacks';

const ENV = { account: '123456789012', region: 'us-east-1' };

function stackRunning(runtimeIn: (stack: Stack) => Runtime, instanceType = CPU) {
  const stack = new Stack(new App({ outdir: folder() }), 'Test', { env: ENV });
  const model = ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz');
  new SingleModelEndpoint(stack, 'E', { model, instanceType, runtime: runtimeIn(stack) });
  return stack;
}

/** The id of the policy that lets the role pull the image, and what it may pull from. */
function pullAccessOf(stack: Stack) {
  const [id, policy] = Object.entries(resourcesOf(stack, 'AWS::IAM::Policy')).find(([id]) => /^EModelAccess/.test(id));
  const { Resource } = policy.PolicyDocument.Statement.find(({ Action }) => Action.includes('ecr:BatchGetImage'));
  return { id, Resource };
}

const imageOf = (stack: Stack) => JSON.stringify(containerOf(stack).Image);

describe('an ECR repository', () => {
  const owned = (id: string, tag: string, options?: object) => (stack: Stack) =>
    Runtime.fromEcrRepository(new Repository(stack, id), tag, options);
  const imported = (region: string, account: string) => (stack: Stack) =>
    Runtime.fromEcrRepository(
      Repository.fromRepositoryArn(stack, 'R', `arn:aws:ecr:${region}:${account}:repository/team/serve`),
      'v1',
    );

  test("gives the image, which only that repository is opened for, and runs this package's server", () => {
    const stack = stackRunning(owned('R', 'v1'), GPU);
    expect(imageOf(stack)).toMatch(/\{"Ref":"R[0-9A-F]{8}"\},":v1"/);
    expect(pullAccessOf(stack).Resource).toEqual({ 'Fn::GetAtt': [named('R'), 'Arn'] });
    expect(containerOf(stack).Environment).toEqual({ SMSERVE_WORKERS_PER_VCPU: '1' });
    expect(variantOf(stack).InferenceAmiVersion).toBe('al2023-ami-sagemaker-inference-gpu-4-1');
    expect(warningsOf(stack)).toEqual([]);
  });

  test('may be given a digest', () => {
    const digest = `sha256:${'0'.repeat(64)}`;
    expect(imageOf(stackRunning(owned('R', digest)))).toContain(`"@${digest}"`);
  });

  test('gets a policy of its own, so that the old instances can pull from the old one during a rollout', () => {
    const idOf = (repository: string, tag: string) => pullAccessOf(stackRunning(owned(repository, tag))).id;
    expect(idOf('A', 'v1')).toBe(idOf('A', 'v2'));
    expect(idOf('A', 'v1')).not.toBe(idOf('B', 'v1'));
  });

  test("may hold one of AWS's servers, which gets its own variables and the AMI for its CUDA", () => {
    const stack = stackRunning(owned('R', '2.6.0-gpu-cu124', { server: ModelServer.PYTORCH }), GPU);
    expect(containerOf(stack).Environment).toEqual({ SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
    expect(variantOf(stack).InferenceAmiVersion).toBe('al2-ami-sagemaker-inference-gpu-3-1');
  });

  test('gets a warning in another account, or with a tag for the other processor', () => {
    expect(warningsOf(stackRunning(imported(ENV.region, ENV.account)))).toEqual([]);
    expect(warningsOf(stackRunning(imported(ENV.region, '210987654321')))).toEqual([
      expect.stringContaining('the repository is in the account 210987654321'),
    ]);
    expect(warningsOf(stackRunning(owned('R', 'v1-gpu')))).toEqual([expect.stringContaining('imageProcessor')]);
  });

  test.each([
    ['another region', imported('eu-west-1', ENV.account), 'pulls only within a region'],
    ['no tag', owned('R', undefined), "give a tag such as 'v3'"],
    ['a name with the tag', owned('R', 'serve:v1'), "tagOrDigest is 'serve:v1'"],
    ['an unknown server', owned('R', 'v1', { server: 'vllm' }), 'give a ModelServer'],
    ['a name for the repository', () => Runtime.fromEcrRepository('serve', 'v1'), 'the repository must be given'],
  ])('fails on %s', (_title, runtimeIn, message) => {
    expect(() => stackRunning(runtimeIn)).toThrow(message);
  });
});

describe('an image asset', () => {
  const assetIn = (scope: Stack, props = {}) =>
    new DockerImageAsset(scope, 'Image', {
      directory: folder({ Dockerfile: 'FROM scratch' }),
      platform: Platform.LINUX_AMD64,
      outputs: ['type=docker,oci-mediatypes=false'],
      ...props,
    });
  const built = (props?: object) => (stack: Stack) => Runtime.fromDockerImageAsset(assetIn(stack, props));
  const GRAVITON = InstanceType.of('ml.c7g.xlarge');

  test("gives the image, which only the assets' repository is opened for", () => {
    const stack = stackRunning(built());
    expect(imageOf(stack)).toMatch(/container-assets-123456789012-us-east-1:[0-9a-f]{64}/);
    expect(JSON.stringify(pullAccessOf(stack).Resource)).toMatch(/:repository\/cdk-\w+-container-assets-[\w-]+"/);
    expect(warningsOf(stack)).toEqual([]);
  });

  test('of another stack has that stack deployed first', () => {
    const stack = stackRunning((scope) =>
      Runtime.fromDockerImageAsset(assetIn(new Stack(scope.node.root, 'Images', { env: ENV }))),
    );
    expect(stack.dependencies.map(({ stackName }) => stackName)).toEqual(['Images']);
  });

  test.each([
    [{ platform: undefined }, 'imagePlatform'],
    [{ platform: undefined, assetName: 'serve' }, 'imagePlatform'],
    [{ outputs: undefined }, 'imageManifest'],
    [{ outputs: ['type=docker'] }, 'imageManifest'],
  ])('with %o gets the warning %s', (props, id) => {
    expect(warningsOf(stackRunning(built(props)))).toEqual([expect.stringContaining(id)]);
  });

  test('may be for Arm on an Arm type', () => {
    expect(warningsOf(stackRunning(built({ platform: Platform.LINUX_ARM64 }), GRAVITON)).join()).not.toContain(
      'image asset',
    );
  });

  test('fails on the wrong platform, also from a nested stack', () => {
    const arm = { platform: Platform.LINUX_ARM64 };
    const nested = (stack: Stack) => Runtime.fromDockerImageAsset(assetIn(new NestedStack(stack, 'Nested'), arm));
    for (const runtimeIn of [built(arm), nested])
      expect(() => stackRunning(runtimeIn)).toThrow('is built for linux/arm64, and ml.c7i.xlarge needs linux/amd64');
    expect(() => stackRunning(built(), GRAVITON)).toThrow('give the asset platform: Platform.LINUX_ARM64');
  });

  test('fails on a path for the asset', () => {
    expect(() => Runtime.fromDockerImageAsset('image')).toThrow('the asset must be given');
  });
});
