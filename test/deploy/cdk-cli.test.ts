// The real CDK CLI against moto, with Docker's calls only recorded. test/e2e/deploy.test.ts builds and runs the image.
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { cdkAgainst, FOR_MOTO, startMoto, synthesiseStrictly } from '../support/aws';
import { folder, ROOT } from '../support/files';
import { onnxModel, pipeline } from '../support/models';
import { output, run } from '../support/processes';

const appOf = (instanceType: string) => `
const { App, Stack } = require(${JSON.stringify(join(ROOT, 'node_modules/aws-cdk-lib'))});
const { EnsembleEndpoint, InstanceType, ModelSource, MultiModelEndpoint, Runtime } = require(${JSON.stringify(ROOT)});
const app = new App({ context: { 'cdk-sagemaker-serving:customResources': false } });
const stack = new Stack(app, 'Shop', { env: { account: '123456789012', region: 'us-east-1' } });
const [instanceType, asset] = [InstanceType.of('${instanceType}'), (name) => ModelSource.fromAsset(__dirname + '/' + name)];
new EnsembleEndpoint(stack, 'Pipeline', { model: asset('pipeline'), instanceType, environment: { MINE: 'x' } });
new MultiModelEndpoint(stack, 'Many', { models: { 'a.tar.gz': asset('lone'), 'team/b.tar.gz': asset('lone') }, instanceType, runtime: Runtime.triton('25.09') });
`;

const LIST = `
import boto3, io, json, tarfile
sagemaker, s3 = boto3.client("sagemaker"), boto3.client("s3")
models = {}
for endpoint in sagemaker.list_endpoints()["Endpoints"]:
    config = sagemaker.describe_endpoint(EndpointName=endpoint["EndpointName"])["EndpointConfigName"]
    [variant] = sagemaker.describe_endpoint_config(EndpointConfigName=config)["ProductionVariants"]
    container = sagemaker.describe_model(ModelName=variant["ModelName"])["PrimaryContainer"]
    bucket, prefix = container["ModelDataUrl"][5:].split("/", 1)
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket, Prefix=prefix)["Contents"]]
    names = lambda key: tarfile.open(fileobj=io.BytesIO(s3.get_object(Bucket=bucket, Key=key)["Body"].read())).getnames()
    models[container["Mode"]] = {**variant, **container, "archives": {key[len(prefix):]: names(key) for key in keys}}
print(json.dumps(models))
`;

let cwd: string;
let env: Record<string, string>;
let cdk: (...args: string[]) => Promise<string>;
const deployed = async () => JSON.parse(await output(['python3', '-c', LIST], { env }));

beforeAll(async () => {
  const under = (prefix, files) => Object.entries(files).map(([path, content]) => [`${prefix}/${path}`, content]);
  cwd = folder({
    ...Object.fromEntries([...under('pipeline', pipeline()), ...under('lone', onnxModel('m', 'double'))]),
    'app.js': appOf('ml.g4dn.xlarge'),
    'refused.js': appOf('ml.g6e.xlarge'),
    'cdk.json': '{ "app": "node app.js" }',
    docker: '#!/bin/sh\necho "$@" >> "$0.log"\n[ "$1" != inspect ]',
  });
  chmodSync(join(cwd, 'docker'), 0o755);
  ({ cdk, env } = await cdkAgainst(await startMoto(), cwd));
});

test('deploy creates the models, with their archives and the image, and destroy removes them', async () => {
  await cdk('deploy', '--require-approval', 'never', ...FOR_MOTO);
  const { SingleModel, MultiModel } = await deployed();
  expect(SingleModel).toMatchObject({
    Image: expect.stringMatching(/^123456789012\.dkr\.ecr\.us-east-1\.amazonaws\.com\/cdk-.*:[0-9a-f]{64}$/),
    Environment: { MINE: 'x', SMSERVE_DEFAULT_MODEL: 'batcher', SMSERVE_PRELOAD_MODELS: 'embedder,double,increment' },
    InferenceAmiVersion: 'al2023-ami-sagemaker-inference-gpu-4-1',
    ContainerStartupHealthCheckTimeoutInSeconds: 600,
    archives: { '': expect.arrayContaining(['batcher/1/model.py', 'double/1/model.onnx']) },
  });
  const lone = ['m', 'm/1', 'm/1/model.onnx', 'm/config.pbtxt'];
  expect(MultiModel.Image).toBe('763104351884.dkr.ecr.us-east-1.amazonaws.com/sagemaker-tritonserver:25.09-py3');
  expect(MultiModel.archives).toEqual({ 'a.tar.gz': lone, 'team/b.tar.gz': lone });

  const calls = readFileSync(join(cwd, 'docker.log'), 'utf8');
  expect(calls).toMatch(/^build .*--platform linux\/amd64.* --output=type=docker,oci-mediatypes=false/m);
  expect(calls).toContain(`push ${SingleModel.Image}`);

  await cdk('destroy', '--force');
  expect(await deployed()).toEqual({});
}, 300_000);

test('npm run test:aws asks first, and then deploys, diagnoses a failure, and removes', async () => {
  const script = (...args: string[]) => run([process.execPath, join(ROOT, 'scripts/try-on-aws.mjs'), ...args], { env });
  expect(await script()).toMatchObject({ code: 1, stderr: expect.stringContaining('cost money') });
  // moto knows no g6e.
  const { code, stdout } = await script('--yes', join(cwd, 'app.js'), join(cwd, 'refused.js'), ...FOR_MOTO);
  expect(stdout).toMatch(/there is no log group .*app\.js: passed, and was removed\n.*refused\.js: FAILED/s);
  expect([code, await deployed()]).toEqual([1, {}]);
}, 300_000);

test.each(['bin/app.js', 'examples/production/app.js', 'examples/pay-per-use/app.js'])(
  "%s passes cdk-nag, the CDK's validator and cfn-lint",
  async (app) => {
    const assembly = await synthesiseStrictly(join(ROOT, 'dist', app));
    expect(readFileSync(join(assembly, 'manifest.json'), 'utf8')).toContain('Example.template.json');
  },
);

const LOCKED_DOWN_APP = `
const cdk = require(${JSON.stringify(join(ROOT, 'node_modules/aws-cdk-lib'))});
const { InstanceType, ModelSource, Runtime, SingleModelEndpoint } = require(${JSON.stringify(ROOT)});
const { aws_ec2: ec2, aws_ecr: ecr, aws_iam: iam, aws_kms: kms, aws_s3: s3 } = cdk;
const stack = new cdk.Stack(new cdk.App(), 'LockedDown');
new SingleModelEndpoint(stack, 'E', {
  model: ModelSource.fromBucket(s3.Bucket.fromBucketName(stack, 'Models', 'models'), 'model.tar.gz'),
  instanceType: InstanceType.of('ml.c7i.xlarge'),
  runtime: Runtime.fromEcrRepository(new ecr.Repository(stack, 'Images'), 'v1'),
  deployFunction: {
    role: new iam.Role(stack, 'Deployer', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') }),
    vpc: new ec2.Vpc(stack, 'Vpc', { flowLogs: { All: {} } }),
    encryptionKey: new kms.Key(stack, 'Key', { enableKeyRotation: true }),
  },
});
`;

test('a deploy function with a role, a VPC and a key passes the same checks', async () => {
  const assembly = await synthesiseStrictly(join(folder({ 'app.js': LOCKED_DOWN_APP }), 'app.js'));
  expect(readFileSync(join(assembly, 'LockedDown.template.json'), 'utf8')).toContain('KmsKeyArn');
});
