import { existsSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { type Emulator, emulate } from '../support/emulator';
import { type Files, folder, onnx, ROOT, under, write } from '../support/files';
import { onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { output } from '../support/processes';

const appWith = (more = '') => `
const { App, Stack } = require(${JSON.stringify(join(ROOT, 'node_modules/aws-cdk-lib'))});
const { InstanceType, ModelCode, ModelSource, MultiModelEndpoint, SingleModelEndpoint, Step } = require(${JSON.stringify(join(ROOT, 'dist/lib'))});
const stack = new Stack(new App(), 'Mine');
const instanceType = InstanceType.of('ml.c7i.xlarge');
const single = (id, props) => new SingleModelEndpoint(stack, id, { instanceType, ...props });
single('Steps', { model: ModelSource.fromPipeline([Step.model('double.onnx'), Step.script('add.py')]) });
single('Triton', { model: ModelSource.fromAsset('triton') });
single('Script', { model: ModelSource.fromAsset('weights'), code: ModelCode.fromAsset('code'), environment: { SMSERVE_VCPUS: '2', WORD: stack.node.tryGetContext('word') } });
new MultiModelEndpoint(stack, 'Many', { instanceType, models: { 'a.tar.gz': ModelSource.fromAsset('a') } });
require('node:fs').writeFileSync('last-run.json', String(Math.random()));
${more}`;

const add = (amount: number | string) =>
  `import os\ndef run(y):\n    return {"z": y + ${amount}, "pid": [os.getpid()]}\n`;
const handler = (suffix: string) =>
  `import os\ndef model_fn(folder): pass\ndef transform_fn(model, body, content_type, accept): return '"%s${suffix}"' % os.environ["WORD"]\n`;
const settings = (word: string) => JSON.stringify({ app: 'node app.js', context: { word } });

const PROJECT: Files = {
  'cdk.json': settings('hello'),
  'app.js': appWith(),
  'double.onnx': onnx('double'),
  'add.py': add(1),
  'weights/weights.txt': '1',
  'code/inference.py': handler(''),
  ...under('triton', pythonModel('m', 'return x + 10')),
  ...under('a', pythonModel('m', 'return x + 100')),
};

const asker =
  (local: Emulator) =>
  async (name: string, more = {}) =>
    JSON.parse((await local.send(name, { x: [[1]] }, more)).Body.transformToString());

describe('smserve local --watch', { timeout: 120_000 }, () => {
  let [cwd, temporary] = ['', ''];
  let local: Emulator;
  let ask: ReturnType<typeof asker>;
  beforeAll(async () => {
    [cwd, temporary] = [folder(PROJECT), folder()];
    local = await emulate('cdk.out', ['--watch'], { cwd, env: { TMPDIR: temporary } });
    ask = asker(local);
    // The app writes a file as it runs, which takes one more synthesis to tell from an edit.
    await local.program.waitFor(/follow the app/);
  }, 120_000);

  /** Saves the files, and returns what is printed from then until `last`. */
  async function edit(files: Files, last: RegExp): Promise<string> {
    const from = local.program.lines.length;
    const printed = () => local.program.lines.slice(from).join('\n');
    write(cwd, files);
    await vi.waitFor(() => expect(printed()).toMatch(last), { timeout: 60_000 });
    return printed();
  }

  test('an edit to a script is served with no synthesis, no packing and no restart of the others', async () => {
    const { z, pid } = await ask('Steps');
    expect([z, await ask('Triton'), await ask('Script')]).toEqual([[[3]], { y: [[11]] }, 'hello']);
    expect(await edit(under('triton', pythonModel('m', 'return x + 20')), /Triton\] reloaded/)).not.toContain(
      'synthesising',
    );
    expect(await edit({ 'code/inference.py': handler('!') }, /Script\] reloaded/)).toContain(
      '1 worker (up to 2 under load)',
    );
    expect([await ask('Triton'), await ask('Script'), await ask('Steps')]).toEqual([
      { y: [[21]] },
      'hello!',
      { z, pid },
    ]);

    // Many editors write another file, and rename it.
    write(cwd, { 'add.py~': add(5) });
    renameSync(join(cwd, 'add.py~'), join(cwd, 'add.py'));
    expect(await edit({}, /Steps\] reloaded/)).not.toContain('synthesising');
    expect((await ask('Steps')).z).toEqual([[7]]);
    expect(existsSync(join(cwd, 'cdk.out'))).toBe(false);
    expect(readdirSync(temporary, { recursive: true }).filter((path) => /\.tar\.gz$/.test(String(path)))).toEqual([]);
  });

  test('a broken edit shows its finding, and the last good model survives even a crash', async () => {
    const { z, pid } = await ask('Steps');
    expect(await edit({ 'add.py': add('(') }, /last good model/)).toMatch(/PYTHON_SYNTAX: add.py:3/);
    expect(await edit({ 'add.py': `${add(9)}int("x")` }, /last good model/)).toMatch(/ValueError.*add.py, line 4/);
    process.kill(pid[0], 'SIGKILL');
    await vi.waitFor(async () => expect((await ask('Steps')).z).toEqual(z), { timeout: 30_000 });

    const config = (text: string) => ({ 'triton/m/config.pbtxt': `backend: "python"\n${text}` });
    expect(await edit(config(`max_batch: 8`), /last good model/)).toMatch(/triton\/m\/config.pbtxt:2/);
    await edit(config(X_TO_Y.replace('"y"', '"y" label_filename: ""')), /Triton\] reloaded/);
    await edit({ 'add.py': add(2) }, /Steps\] reloaded/);
    expect((await ask('Steps')).z).toEqual([[4]]);
  });

  test('a load that hangs gives way to the next edit', async () => {
    await edit({ 'add.py': `import time\nprint("hanging", flush=True)\ntime.sleep(1000)\n${add(0)}` }, /hanging/);
    await edit({ 'add.py': add(3) }, /Steps\] reloaded/);
    expect((await ask('Steps')).z).toEqual([[5]]);
  });

  test("an archive of a multi-model endpoint must load before it takes the old one's place", async () => {
    const target = { TargetModel: 'a.tar.gz' };
    await edit(under('a', pythonModel('m', 'return x', X_TO_Y, 'int("x")')), /Many\].*last good model/s);
    expect(await ask('Many', target)).toEqual({ y: [[101]] });
    await edit(under('a', pythonModel('m', 'return x + 200')), /Many\] reloaded/);
    expect(await ask('Many', target)).toEqual({ y: [[201]] });
  });

  test('an edit to the app synthesises again, and restarts only what it changes', async () => {
    const { pid } = await ask('Steps');
    expect(await edit({ 'app.js': appWith('mistake();') }, /stay as they were/)).toContain('mistake is not defined');
    const more = {
      'app.js': appWith("single('New', { model: ModelSource.fromAsset('new') });"),
      'cdk.json': settings('goodbye'),
    };
    expect(await edit(more, /stay as they were/)).toContain('does not exist');
    await edit(under('new', onnxModel('m', 'triple')), /New\] started.*follow the app/s);
    expect([await ask('New'), await ask('Script'), (await ask('Steps')).pid]).toEqual([{ y: [[3]] }, 'goodbye!', pid]);

    // The template names the entry model, so it must follow the model's new name.
    renameSync(join(cwd, 'new/m'), join(cwd, 'new/renamed'));
    await edit({}, /New\] reloaded.*follow the app/s);
    await edit({ 'app.js': appWith() }, /follow the app/);
    await expect(ask('New')).rejects.toThrow(/'New' not found/);
  });
});

test('an assembly whose stacks were not packed is served from the sources, and any assembly can be followed', {
  timeout: 120_000,
}, async () => {
  const { 'cdk.json': _, ...files } = PROJECT;
  const cwd = folder(files);
  const context = JSON.stringify({ word: 'plain', 'aws:cdk:bundling-stacks': [] });
  await output([process.execPath, 'app.js'], { cwd, env: { CDK_OUTDIR: 'out', CDK_CONTEXT_JSON: context } });
  const once = await emulate(join(cwd, 'out'), ['--only', 'Script', '--only', 'Many']);
  expect([await asker(once)('Script'), await asker(once)('Many', { TargetModel: 'a.tar.gz' })]).toEqual([
    'plain',
    { y: [[101]] },
  ]);

  const followed = await emulate(join(cwd, 'out'), ['--only', 'Steps', '--watch']);
  write(cwd, { 'add.py': add(40) });
  await followed.program.waitFor(/reloaded/);
  expect((await asker(followed)('Steps')).z).toEqual([[42]]);
});
