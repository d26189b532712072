// Code that is kept apart from the weights: from a folder, from a bucket, and shared by many archives.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { beforeAll, describe, expect, test } from 'vitest';
import { startMoto } from '../support/aws';
import { emulateExample, exampleFolder } from '../support/examples';
import { folder, under } from '../support/files';
import { directly, savedModel, typed, WITH_FORESTS, WITH_TENSORFLOW } from '../support/frameworks';
import { output, smserve } from '../support/processes';
import { wheel } from '../support/python-index';
import { FOREST, LOAD_JOBLIB, WINES } from '../support/recorded';
import { Server, serve, serveMany, startFailure } from '../support/server';

const ONE = { SAGEMAKER_MODEL_SERVER_WORKERS: '1' };
const CSV = typed('text/csv');
const CODE = {
  'score.py': `from helpers import label\n${LOAD_JOBLIB}def output_fn(classes, accept): return label(classes)`,
  'helpers/__init__.py': 'def label(classes): return f"apart {classes.tolist()}"',
};
const OWN = { ...FOREST, 'code/inference.py': `${LOAD_JOBLIB}def output_fn(classes, accept): return "own"` };

test("--code replaces the archive's script, brings its own wheels, and packs into an archive that needs neither", async () => {
  const [file, content] = await wheel('inhouse', '1.0', 7);
  const code = folder({
    ...CODE,
    'score.py': `import inhouse\n${CODE['score.py']}`,
    [file]: content,
    'requirements.txt': `./${file}`,
  });
  const model = folder({ ...OWN, 'requirements.txt': 'inhouse==0.1' });
  const server = await new Server(model, { args: ['--port', '0', '--code', code], env: ONE }).until('ready');
  expect((await server.invoke(WINES, CSV)).text).toBe('apart [0, 1]');

  const packed = join(folder(), 'model.tar.gz');
  await output(smserve('pack', model, '--code', code, '-o', packed));
  expect((await (await serve(packed, ONE)).invoke(WINES, CSV)).text).toBe('apart [0, 1]');
});

describe('code in a bucket', () => {
  let env: Record<string, string>;
  beforeAll(async () => {
    const endpoint = await startMoto();
    env = { ...ONE, AWS_ENDPOINT_URL: endpoint };
    const client = new S3Client({ endpoint });
    const archive = join(folder(), 'sourcedir.tar.gz');
    await output(['tar', 'czf', archive, '.'], { cwd: folder(CODE) });
    await client.send(new CreateBucketCommand({ Bucket: 'jobs' }));
    const handler = 'def output_handler(response, context): return "shared " + response.text, "text/plain"';
    for (const [Key, Body] of Object.entries({
      'a job/sourcedir.tar.gz': readFileSync(archive),
      'tf/inference.py': handler,
    }))
      await client.send(new PutObjectCommand({ Bucket: 'jobs', Key, Body }));
    client.destroy();
  });
  const at = (key: string) => ({
    ...env,
    SAGEMAKER_PROGRAM: 'score.py',
    SAGEMAKER_SUBMIT_DIRECTORY: `s3://jobs/${key}`,
  });

  test('serves each archive of a multi-model endpoint that has no script', async () => {
    const many = await serveMany(
      folder({ ...under('bare', FOREST), ...under('own', OWN) }),
      at('a job/sourcedir.tar.gz'),
    );
    const ask = async (name: string) =>
      (await many.load(name)) && many.server.request('POST', `/models/${name}/invoke`, WINES, CSV);
    expect([(await ask('bare')).text, (await ask('own')).text]).toEqual(['apart [0, 1]', 'own']);
  });

  test("is TensorFlow's universal script too", async () => {
    const universal = { SAGEMAKER_MULTI_MODEL_UNIVERSAL_BUCKET: 'jobs', SAGEMAKER_MULTI_MODEL_UNIVERSAL_PREFIX: 'tf' };
    const many = await serveMany(folder(savedModel('a/1', 'double')), { ...env, ...universal, ...WITH_TENSORFLOW });
    await many.load('a');
    expect((await many.invoke('a', { instances: [[1]] })).text).toMatch(/^shared .*"predictions".*2\.0/s);
  });

  test('that is missing fails the start, unless the archive has a script of its own', async () => {
    expect(await startFailure(FOREST, at('gone.tar.gz'))).toMatch(
      /^LOAD_FAILED: cannot download the code 's3:\/\/jobs\/gone.tar.gz' .*does not exist/,
    );
    const server = await serve(OWN, at('gone.tar.gz'));
    expect([(await server.invoke(WINES, CSV)).text, server.stdout]).toEqual([
      'own',
      expect.stringContaining('serving the archive as it is'),
    ]);
  });

  test('that a prop or a flag gave is never replaced by the script in the archive', async () => {
    expect(await startFailure(OWN, { ...at('gone.tar.gz'), SMSERVE_CODE_REQUIRED: 'true' })).toMatch(/^LOAD_FAILED/);
  });
});

test("another container's path in SAGEMAKER_SUBMIT_DIRECTORY is named, and stops nothing", async () => {
  const server = await serve(FOREST, { ...ONE, SAGEMAKER_SUBMIT_DIRECTORY: '/opt/ml/code' });
  expect((await server.invoke(WINES, CSV)).json).toEqual([0, 1]);
  expect(server.stdout).toMatch(/the code '\/opt\/ml\/code' does not exist/);
});

test('the example serves any of its 30 forests behind one script', { timeout: 900_000 }, async () => {
  const example = exampleFolder('many-forests');
  await output([join(WITH_FORESTS.SMSERVE_PYTHON, 'bin/python'), join(example, 'prepare.py')]);
  const reference = `import glob, joblib, json, sys
print(json.dumps([round(joblib.load(file).predict([[80, 3, 20]])[0]) for file in sorted(glob.glob(sys.argv[1] + "/models/*/*"))]))`;
  const expected: number[] = await directly(WITH_FORESTS, reference, example);
  const local = await emulateExample('many-forests');
  const prices: number[] = [];
  // Each first call starts a worker, and the towns differ only in their weights.
  const towns = [0, 1, 14, 29];
  for (const town of towns) {
    const TargetModel = `town-${String(town).padStart(2, '0')}.tar.gz`;
    prices.push(
      JSON.parse(
        (await local.send('Prices', { area: 80, rooms: 3, age: 20 }, { TargetModel })).Body.transformToString(),
      ).price,
    );
  }
  expect([prices, new Set(expected).size]).toEqual([towns.map((town) => expected[town]), 30]);
  expect(local.program.stdout.match(/the environment has/g)?.length ?? 1).toBe(1);
});
