// The package as Python users get it: the wheel, installed with pip into a virtual environment of their own.
// test/release/python.test.ts has further apps, since each takes long to synthesise.
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, SAMPLES, write } from '../support/files';
import { descendantsOf, isRunning, output, Program, run } from '../support/processes';
import { installWheel, newProject, OLDEST_CDK, projectWithModel, VERSION, type Wheel } from '../support/python-wheel';

let wheel: Wheel;
beforeAll(async () => {
  wheel = await installWheel();
}, 900_000);

const command = (...args: string[]) => [wheel.program('smserve'), ...args];

describe('with the oldest CDK that we support', { timeout: 300_000 }, () => {
  test('the wheel declares that version as its minimum', async () => {
    const code = "import importlib.metadata as m; print(*m.requires('cdk-sagemaker-serving'), sep='\\n')";
    const requirements = (await output([wheel.program('python'), '-c', code])).split('\n');
    expect(requirements.find((line) => line.startsWith('aws-cdk-lib'))).toContain(`>=${OLDEST_CDK}`);
  });

  test('the app synthesises, smserve local answers, and Ctrl-C stops it and its servers', async () => {
    const project = projectWithModel();
    expect(await wheel.synth(project)).toMatchObject({ code: 0 });
    const local = new Program(command('local', '--port', '0'), { cwd: project });
    const [, url] = await local.waitFor(/^Listening on (\S+)/m);
    expect(local.stdout).toMatch(/^Try: smserve invoke Digits/m);

    const input = readFileSync(join(SAMPLES, '8.png'));
    const response = await output(command('invoke', 'Digits', '-', '--endpoint-url', url), { input });
    expect(JSON.parse(response).outputs[0]).toMatchObject({ name: 'digit', data: [8] });

    const servers = descendantsOf(local.child.pid);
    expect(await local.stop('SIGINT')).toBe(0);
    await expect.poll(() => servers.filter(isRunning)).toEqual([]);
  });

  test('a failed check stops synthesis with its message', async () => {
    const cwd = write(newProject(), { 'model/m/config.pbtxt': 'backend: "onnxruntime" max_batch_sise: 8' });
    const { code, stderr } = await wheel.synth(cwd);
    expect(code).toBe(1);
    expect(stderr).toMatch(/RuntimeError: .*\[Shop\/Digits\] .*m\/config\.pbtxt.*did you mean 'max_batch_size'/s);
  });
});

describe('the command', () => {
  test('passes on its arguments untouched, and its exit code', async () => {
    expect(await output(command('--version'))).toBe(VERSION);
    expect(await run(command('check', 'no such "folder" é $HOME'))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('no such "folder" é $HOME'),
    });
  });

  test('takes its Node from JSII_NODE', async () => {
    expect(await output(command('--version'), { env: { PATH: folder(), JSII_NODE: process.execPath } })).toBe(VERSION);
  });

  test.each([
    ['is missing', undefined, 'there is no `node` on PATH'],
    ['is too old', `#!/bin/sh\necho '["18.20.4", "/opt/node"]'`, '/opt/node is version 18.20.4'],
    ['does not run', '#!/bin/sh\nexit 3', '`node` does not run as Node.js'],
  ])('says so in one line when Node %s', async (_title, script, message) => {
    const PATH = folder(script ? { node: script } : {});
    if (script) chmodSync(join(PATH, 'node'), 0o755);
    const { code, stderr } = await run(command('local'), { env: { PATH } });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^smserve needs Node\.js \d+\.\d+ or later, .*\n$/);
    expect(stderr).toContain(message);
  });
});
