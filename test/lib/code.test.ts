// The code prop, models from the Hub, and servers that are not ours.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { App, type Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { describe, expect, test } from 'vitest';
import { InstanceType, ModelCode, ModelSource, MultiModelEndpoint, Runtime } from '../../dist/lib';
import { listen } from '../support/aws';
import { folder, ROOT, write } from '../support/files';
import { run, smserve } from '../support/processes';
import { BERT, FOREST, LOAD_JOBLIB } from '../support/recorded';
import {
  asset,
  assetsOf,
  bucketOf,
  containerOf,
  GPU,
  resourcesOf,
  stackWith,
  variantOf,
  warningsOf,
} from '../support/stacks';

const SCRIPT = { 'score.py': `import six\n${LOAD_JOBLIB}`, 'requirements.txt': 'six==1.16.0' };
const IMAGE = '111111111111.dkr.ecr.us-east-1.amazonaws.com/vllm:1';
const codeOf = (files = SCRIPT) => ModelCode.fromAsset(folder(files), { entryPoint: 'score.py' });
const policiesOf = (stack: Stack) => JSON.stringify(resourcesOf(stack, 'AWS::IAM::Policy'));
const synthesise = (stack: Stack) => () => Template.fromStack(stack);

function recipesOf(stack: Stack): string[] {
  const recipes = join(assetsOf(stack).context, 'setup/recipes');
  const textOf = (id: string) =>
    readdirSync(join(recipes, id)).map((name) => readFileSync(join(recipes, id, name), 'utf8'));
  return readdirSync(recipes).map((id) => textOf(id).join(''));
}

describe('the code prop', () => {
  test('goes into the image with its requirements, so it works under network isolation', () => {
    const stack = stackWith({ model: asset(FOREST), code: codeOf(), enableNetworkIsolation: true });
    expect(containerOf(stack).Environment).toMatchObject({
      SAGEMAKER_PROGRAM: 'score.py',
      SAGEMAKER_SUBMIT_DIRECTORY: '/opt/smserve/code',
    });
    expect(assetsOf(stack).read('server/code/score.py')).toBe(SCRIPT['score.py']);
    expect(recipesOf(stack)).toEqual([expect.stringMatching(/six==1.16.0.*scikit-learn==1.2.1/s)]);
    expect(warningsOf(stack)).toEqual([]);
  });

  test('changes the image when it is edited, and leaves the packed weights as they are', () => {
    const [model, code] = [asset(FOREST), folder(SCRIPT)];
    const build = () => {
      const stack = stackWith({ model, code: ModelCode.fromAsset(code) });
      const { outdir } = App.of(stack);
      const container = containerOf(stack);
      const [packed] = readdirSync(outdir).filter((name) => name.endsWith('.tar.gz'));
      return { ...container, inode: statSync(join(outdir, packed)).ino };
    };
    const before = build();
    write(code, { 'score.py': `${SCRIPT['score.py']}# edited` });
    expect(build()).toEqual({ ...before, Image: expect.not.objectContaining(before.Image) });
    write(code, { 'score.py': `import nowhere\n${LOAD_JOBLIB}`, 'requirements.txt': '' });
    expect(build).toThrow(`IMPORT_MISSING: ${code}/score.py:1`);
  });

  test.each([
    ['one archive', (stack: Stack) => ({ model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz') }), undefined],
    ['many', (stack: Stack) => ({ models: undefined, bucket: bucketOf(stack) }), MultiModelEndpoint],
  ])('is checked and baked in for %s in a bucket', (_title, source, Endpoint) => {
    const runtime = Runtime.bundled({ compatibleWith: 'sagemaker-scikit-learn:1.2-1' });
    const build = (code: ModelCode) =>
      stackWith((stack: Stack) => ({ ...source(stack), code, runtime, enableNetworkIsolation: true }), Endpoint);
    const stack = build(codeOf());
    expect(recipesOf(stack)).toContainEqual(expect.stringMatching(/scikit-learn.*six==1.16.0/s));
    expect([JSON.parse(assetsOf(stack).read('server/image.json')).variables, warningsOf(stack)]).toEqual([
      { SMSERVE_COMPATIBLE_WITH: 'sagemaker-scikit-learn:1.2-1' },
      [],
    ]);
    expect(synthesise(build(codeOf({ ...SCRIPT, 'score.py': `${LOAD_JOBLIB}x = (` })))).toThrow(/PYTHON_SYNTAX/);
  });

  test.each<[object, string, boolean]>([
    [{}, '', true],
    [{ backends: ['sklearn'] }, 'scikit-learn>=1', true],
    [{ compatibleWith: 'sagemaker-scikit-learn' }, '', true],
    [{ backends: ['sklearn'] }, 'scikit-learn==1.2.1', false],
    [{ requirements: ['scikit-learn==1.2.1'] }, '', false],
  ])('for weights in a bucket, with no network, asks which version wrote them: %j %s', (options, list, asks) => {
    const stack = stackWith((stack: Stack) => ({
      model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz'),
      code: codeOf({ 'score.py': LOAD_JOBLIB, 'requirements.txt': list }),
      runtime: Runtime.bundled(options),
      enableNetworkIsolation: true,
    }));
    expect(warningsOf(stack).some((warning) => warning.includes('which scikit-learn wrote'))).toBe(asks);
  });

  test('goes through the asset bucket for an image that we do not build', () => {
    const props = { model: asset(FOREST), code: codeOf(), runtime: Runtime.fromImage(IMAGE) };
    const stack = stackWith(props);
    expect(JSON.stringify(containerOf(stack).Environment)).toMatch(/s3:.*sourcedir.tar.gz/);
    expect(policiesOf(stack)).toContain('sourcedir.tar.gz');
    expect(synthesise(stackWith({ ...props, enableNetworkIsolation: true }))).toThrow('DOWNLOAD_WITHOUT_NETWORK');
  });

  test.each<[string, (stack: Stack) => object, string]>([
    [
      'the prop',
      (stack) => ({ code: ModelCode.fromBucket(bucketOf(stack), 'job/sourcedir.tar.gz') }),
      'data/job/sourcedir.tar.gz"',
    ],
    ['the variable', () => ({ environment: { SAGEMAKER_SUBMIT_DIRECTORY: 's3://data/job/code' } }), 'data/job/code/*'],
    [
      'a token',
      (stack) => ({ environment: { SAGEMAKER_SUBMIT_DIRECTORY: new Bucket(stack, 'B').s3UrlForObject('a.tar.gz') } }),
      '"/a.tar.gz"',
    ],
  ])('in a bucket, by %s, may be read, and may be all that makes sense of the archive', (_title, props, resource) => {
    const build = (more = {}) =>
      stackWith((stack: Stack) => ({ model: asset({ 'weights.bin': 'x' }), ...props(stack), ...more }));
    expect(policiesOf(build())).toContain(resource);
    expect(synthesise(build({ enableNetworkIsolation: true }))).toThrow('downloads its code from a bucket');
  });

  test.each<[() => object, RegExp]>([
    [() => ({ code: ModelCode.fromAsset(folder(SCRIPT), { entryPoint: 'scor.py' }) }), /did you mean 'score.py'/],
    [
      () => ({ code: ModelCode.fromAsset(join(folder(SCRIPT), 'score.py')) }),
      /is a file; use .*entryPoint: 'score.py'/,
    ],
    [() => ({ code: ModelCode.fromAsset(ROOT) }), /is the whole CDK app/],
    [
      () => ({ code: codeOf(), environment: { SAGEMAKER_PROGRAM: 'b.py' } }),
      /entryPoint is 'score.py', but environment sets/,
    ],
    [
      () => ({ code: codeOf(), runtime: Runtime.pytorch('pytorch-inference:2.6.0-cpu-py312') }),
      /reads code only from the archive/,
    ],
  ])('names a mistake: %#', (props, message) => {
    expect(() => stackWith({ model: asset(FOREST), ...props() })).toThrow(message);
  });
});

describe('Runtime.fromContainer', () => {
  const runtime = Runtime.fromContainer(IMAGE);

  test('needs no model, sets no variable of ours, and keeps the alarms and the smoke test', async () => {
    const stack = stackWith({ model: undefined, runtime, instanceType: GPU, environment: { HF_MODEL_ID: 'a/b' } });
    const { Image, ...container } = containerOf(stack);
    expect([Image, container]).toEqual([IMAGE, { Mode: 'SingleModel', Environment: { HF_MODEL_ID: 'a/b' } }]);
    expect(variantOf(stack).ModelDataDownloadTimeoutInSeconds).toBeUndefined();
    expect(policiesOf(stack)).toMatch(/repository\/vllm.*sagemaker:InvokeEndpoint/);
    expect([stack.endpoint.alarms.length > 0, warningsOf(stack)]).toEqual([true, []]);
    expect((await run(smserve('local', App.of(stack).synth().directory, '--port', '0'))).stderr).toContain(
      'has a server of its own',
    );
  });

  test('takes an archive that the bundled runtime refuses, on any processor', () => {
    const model = asset({ ...FOREST, MLmodel: 'flavors:' });
    expect(synthesise(stackWith({ model }))).toThrow(/an MLflow model.*Runtime.fromContainer/);
    expect(
      containerOf(stackWith({ model, runtime, instanceType: InstanceType.of('ml.c7g.large') })).ModelDataUrl,
    ).toBeDefined();
    expect(containerOf(stackWith({ models: { 'a.tar.gz': model }, runtime }, MultiModelEndpoint)).Mode).toBe(
      'MultiModel',
    );
  });

  test("leaves AWS's PyTorch container the scripts that it ran", () => {
    const model = asset({ ...FOREST, 'code/inference.py': `import torch_neuron\n${LOAD_JOBLIB}` });
    expect(containerOf(stackWith({ model, runtime: Runtime.pytorch('pytorch-inference:2.6.0-cpu-py312') })).Mode).toBe(
      'SingleModel',
    );
  });
});

test('HF_MODEL_ID needs no model, gets its packages baked in, and is a mistake under network isolation', () => {
  const props = { model: undefined, environment: { HF_MODEL_ID: 'a/b', HF_API_TOKEN: 'hf_secret' } };
  const stack = stackWith(props);
  expect(recipesOf(stack)).toEqual([expect.stringContaining('transformers==4.51.3')]);
  expect(warningsOf(stack)).toEqual([expect.stringContaining('HF_API_TOKEN shows the token')]);
  expect(synthesise(stackWith({ ...props, enableNetworkIsolation: true }))).toThrow(
    /HF_MODEL_ID names a model to download.*fromHuggingFace/,
  );
  expect(() => stackWith({ model: undefined })).toThrow('model must be given');
});

test('HF_MODEL_ID is not judged beside an archive in a bucket, whose script may read it', () => {
  const stack = stackWith((stack) => ({
    model: ModelSource.fromBucket(bucketOf(stack), 'model.tar.gz'),
    environment: { HF_MODEL_ID: '/opt/ml/model', HF_TASK: 'embeddings' },
    enableNetworkIsolation: true,
  }));
  synthesise(stack)();
  expect(warningsOf(stack)).toContainEqual(expect.stringContaining('HF_MODEL_ID names a model to download'));
});

describe('ModelSource.fromHuggingFace', () => {
  const [COMMIT, TOKEN] = ['c'.repeat(40), 'hf_secret'];
  const FILES = { ...BERT, 'pytorch_model.bin': 'the same again' };

  /** A Hub on loopback with one private model. `damage` changes what it sends of the weights. */
  async function hub(damage = (content: Buffer) => content) {
    const routes: string[] = [];
    const url = await listen(({ url: route, headers }, response) => {
      routes.push(route);
      if (headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
      const listing = Object.entries(FILES).map(([path, content]) => ({
        type: 'file',
        path,
        size: Buffer.byteLength(content),
        lfs: { oid: createHash('sha256').update(content).digest('hex') },
      }));
      if (route.includes('/revision/'))
        return response.end(JSON.stringify({ sha: COMMIT, pipeline_tag: 'sentence-similarity' }));
      if (route.endsWith('cursor=2')) return response.end(JSON.stringify(listing.slice(2)));
      if (route.includes('/tree/'))
        return response
          .writeHead(200, { link: `<${url}${route}?cursor=2>; rel="next"` })
          .end(JSON.stringify(listing.slice(0, 2)));
      const content = FILES[route.split('/').at(-1)];
      response.end(route.endsWith('.safetensors') ? damage(content) : content);
    });
    const env = { HF_ENDPOINT: url, HF_TOKEN: TOKEN, SMSERVE_CACHE_DIR: folder() };
    return { routes, env };
  }

  /** Synthesis blocks its thread, so it runs in a process of its own, and this one stays free to play the Hub. */
  async function synthesiseWith(env: Record<string, string>, options = {}) {
    const outdir = folder();
    const app = `const cdk = require('aws-cdk-lib'), sm = require('./dist/lib'), app = new cdk.App({ outdir: process.argv[1] });
      const model = sm.ModelSource.fromHuggingFace('team/model', ${JSON.stringify(options)});
      new sm.SingleModelEndpoint(new cdk.Stack(app, 'S'), 'E', { model, instanceType: sm.InstanceType.of('ml.c7i.large') });
      const [{ template, messages }] = app.synth().stacks;
      console.log(JSON.stringify([template, messages]));`;
    const { stdout, stderr } = await run([process.execPath, '-e', app, outdir], { cwd: ROOT, env });
    const archive = join(outdir, readdirSync(outdir).find((name) => name.endsWith('.tar.gz')) ?? '');
    return { stdout, stderr, manifest: (await run(['tar', 'xOf', archive, 'smserve.json'])).stdout };
  }

  test('fetches a commit once, names it, and keeps the token out of the template', async () => {
    const { routes, env } = await hub();
    const first = await synthesiseWith(env);
    expect(first.stdout).toContain(`give { revision: '${COMMIT}' }`);
    expect(first.stdout + first.stderr).not.toContain(TOKEN);
    expect(JSON.parse(first.manifest)).toEqual({
      format: 1,
      hubModel: `team/model@${COMMIT}`,
      task: 'feature-extraction',
    });
    expect(routes.join()).not.toContain('pytorch_model.bin');

    routes.length = 0;
    const pinned = await synthesiseWith(env, { revision: COMMIT, task: 'text-classification' });
    expect([routes, JSON.parse(pinned.manifest).task]).toEqual([[], 'text-classification']);
    expect(pinned.stdout).not.toContain('REVISION_UNPINNED');
    expect((await synthesiseWith({ ...env, HF_HUB_OFFLINE: '1' })).stdout).toContain('as far as the cache knows');
  });

  test('fetches again what the cache has lost', async () => {
    const { routes, env } = await hub();
    const { stdout } = await synthesiseWith(env, { revision: COMMIT });
    const cached = join(env.SMSERVE_CACHE_DIR, 'hub/team%2Fmodel', COMMIT);
    for (const file of ['/model.safetensors', '.json', '.files.json']) truncateSync(cached + file, 3);
    routes.length = 0;
    expect((await synthesiseWith(env, { revision: COMMIT })).stdout).toBe(stdout);
    expect(routes.join()).toContain('model.safetensors');
  });

  test('asks for a token, and refuses a damaged download', async () => {
    const { env } = await hub((content) => Buffer.alloc(content.length));
    expect((await synthesiseWith({ ...env, HF_TOKEN: '' })).stderr).toMatch(/answered 401 .*set HF_TOKEN/);
    expect((await synthesiseWith(env)).stderr).toContain("'model.safetensors' did not arrive as the Hub lists it");
    expect(
      readdirSync(join(env.SMSERVE_CACHE_DIR, 'hub/team%2Fmodel')).filter((name) => !name.endsWith('.json')),
    ).toEqual([]);
  });
});
