// The main job from end to end, as nearly as it runs with no account. The real CDK CLI deploys to moto and builds the
// image, moto runs the deploy function, and its smoke test is answered by that image with the deployed model.
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3';
import {
  DescribeEndpointCommand,
  DescribeEndpointConfigCommand,
  DescribeModelCommand,
  ListEndpointsCommand,
  ListModelsCommand,
  SageMakerClient,
} from '@aws-sdk/client-sagemaker';
import { extract } from 'tar';
import { expect, test } from 'vitest';
import { cdkAgainst, FOR_MOTO, listen, startMotoWithLambda } from '../support/aws';
import { EXAMPLE_MODELS, folder, ROOT, SAMPLES } from '../support/files';
import { BASE_FILE, BASE_IMAGE, BUILD_FLAGS, type Container, Podman } from '../support/podman';

const quoted = (...path: string[]) => JSON.stringify(join(...path));

const APP = `
const { App, Stack } = require(${quoted(ROOT, 'node_modules/aws-cdk-lib')});
const { EnsembleEndpoint, InstanceType, ModelSource, Runtime } = require(${quoted(ROOT)});
const stack = new Stack(new App(), 'Shop', { env: { account: '123456789012', region: 'us-east-1' } });
new EnsembleEndpoint(stack, 'Digits', {
  endpointName: 'digits',
  model: ModelSource.fromAsset(${quoted(EXAMPLE_MODELS, 'pipeline')}),
  instanceType: InstanceType.of('ml.c5.xlarge'),
  runtime: Runtime.bundled({ nodeImage: '${BASE_IMAGE}' }),
  smokeTest: {
    samples: [{ file: ${quoted(SAMPLES, '7.png')}, expectedAnswer: '{"outputs": [{"name": "digit", "data": [7]}]}' }],
  },
});
`;

/**
 * moto names a real registry, so only the build reaches Podman. Podman writes OCI's media types, as BuildKit does,
 * unless the one output that asks BuildKit for Docker's is given.
 */
const DOCKER = `#!/bin/sh
echo "$@" >> "$0.log"
[ "$1" = inspect ] && exit 1
[ "$1" = build ] || exit 0
for word; do
  shift
  case "$word" in
    build) set -- "$@" build ${BUILD_FLAGS.join(' ')} ;;
    --output=type=docker,oci-mediatypes=false) set -- "$@" --format=docker ;;
    --output=*) ;;
    *) set -- "$@" "$word" ;;
  esac
done
exec podman "$@"
`;

test.skipIf(!existsSync(BASE_FILE))(
  'cdk deploy builds an image that passes the smoke test with the deployed model, and cdk destroy removes it',
  { timeout: 1200_000 },
  async () => {
    const podman = await Podman.withBase();
    const cwd = folder({ 'app.js': APP, 'cdk.json': '{ "app": "node app.js" }', docker: DOCKER });
    chmodSync(join(cwd, 'docker'), 0o755);
    const dockerCalls = () => readFileSync(join(cwd, 'docker.log'), 'utf8');

    let instance: Promise<{ container: Container; tag: string; Image: string }>;
    const runtime = await listen(async (request, response) => {
      instance ??= startInstance(request.url.split('/')[2]);
      const body = await buffer(request);
      const { status, text } = await instance
        .then(({ container }) => container.post('/invocations', body, request.headers['content-type']))
        .catch((error) => ({ status: 500, text: error.message }));
      if (status === 200) return response.end(text);
      const error = JSON.stringify({ OriginalStatusCode: status, OriginalMessage: text });
      response.writeHead(424, { 'x-amzn-ErrorType': 'ModelError' }).end(error);
    });
    const { url, moto } = await startMotoWithLambda({ AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: runtime });
    const [sagemaker, s3] = [
      new SageMakerClient({ endpoint: url }),
      new S3Client({ endpoint: url, forcePathStyle: true }),
    ];

    /** What SageMaker does for an endpoint, from nothing but what was deployed. */
    async function startInstance(EndpointName: string) {
      const { EndpointConfigName } = await sagemaker.send(new DescribeEndpointCommand({ EndpointName }));
      const { ProductionVariants } = await sagemaker.send(new DescribeEndpointConfigCommand({ EndpointConfigName }));
      const { PrimaryContainer } = await sagemaker.send(
        new DescribeModelCommand({ ModelName: ProductionVariants[0].ModelName }),
      );
      const { Image, ModelDataUrl, Environment } = PrimaryContainer;
      const [{ host: Bucket, pathname }, model] = [new URL(ModelDataUrl), folder()];
      const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key: pathname.slice(1) }));
      await pipeline(Body as Readable, extract({ cwd: model }));
      const [, tag] = new RegExp(`^tag (\\S+) ${Image}$`, 'm').exec(dockerCalls());
      const container = await podman.start(`localhost/${tag}`, { '/opt/ml/model': model }, Environment);
      return { container: await container.untilReady(), tag: `localhost/${tag}`, Image };
    }

    const { cdk } = await cdkAgainst(url, cwd, podman.env);
    // moto never ends a stack whose custom resource has failed.
    const failure = moto.waitFor(/The smoke test failed.*/s).then(([reason]) => expect.fail(reason));
    failure.catch(() => {});
    await Promise.race([cdk('deploy', '--require-approval', 'never', ...FOR_MOTO), failure]);
    expect(moto.lines.filter((line) => line.startsWith('digits'))).toEqual(['digits: passed']);

    const { tag, Image } = await instance;
    expect((await podman.inspect(tag)).ManifestType).toBe('application/vnd.docker.distribution.manifest.v2+json');
    expect(dockerCalls()).toMatch(new RegExp(`^login .*^push ${Image}$`, 'ms'));

    await cdk('destroy', '--force');
    expect((await sagemaker.send(new ListEndpointsCommand())).Endpoints).toEqual([]);
    expect((await sagemaker.send(new ListModelsCommand())).Models).toEqual([]);
  },
);
