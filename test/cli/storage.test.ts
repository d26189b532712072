// Tests what the commands and synthesis do about signals, damaged caches, and folders that cannot be written.
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, ROOT, write } from '../support/files';
import { onnxModel, X_TO_Y } from '../support/models';
import { output, Program, run, SMSERVE, smserve } from '../support/processes';
import { answering, wheel } from '../support/python-index';

const MODEL = onnxModel('m', 'double');
const PACKER = join(ROOT, 'dist/toolchain/packing');
const listing = (root: string) => fs.readdirSync(root, { recursive: true, encoding: 'utf8' });

async function tarOf(source: string) {
  const file = join(folder(), 'model.tar');
  await output(['tar', 'cf', file, '-C', source, '.']);
  return file;
}

describe('a signal leaves no copy behind', () => {
  /** Its weights are a sparse file, which takes no space and minutes to read. */
  function endlessModel() {
    const root = folder({ ...MODEL, 'm/1/weights': '' });
    fs.truncateSync(join(root, 'm/1/weights'), 2 ** 36);
    return root;
  }

  test.each(['SIGINT', 'SIGTERM', 'SIGHUP'] as const)('of pack, which dies of %s', async (signal) => {
    const out = folder();
    const program = new Program(smserve('pack', endlessModel(), '-o', join(out, 'model.tar.gz')));
    await expect.poll(() => listing(out), { timeout: 60_000 }).toHaveLength(1);
    await program.stop(signal);
    expect([program.child.signalCode, listing(out)]).toEqual([signal, []]);
  });

  test('of synthesis, even if only the app gets it', async () => {
    const [directory, store] = [folder(), folder()];
    // A .mar file is unpacked, and what lies beside it is linked in.
    await output(['python3', '-m', 'zipfile', '-c', join(store, 'a.mar'), 'm'], { cwd: folder(MODEL) });
    fs.symlinkSync(join(endlessModel(), 'm/1/weights'), join(store, 'weights'));
    const job = JSON.stringify({ requests: [{ path: store, isOpaque: true }], directory });
    const app = new Program([process.execPath, '-e', `require('./stage-sync').stageModelsSync(${job})`], {
      cwd: PACKER,
    });
    await expect.poll(() => app.stderr, { timeout: 60_000 }).toContain('Reading');
    expect(listing(directory)).not.toEqual([]);
    // The child shares the app's standard error, so this waits for both.
    await app.stop();
    expect([app.child.signalCode, listing(directory)]).toEqual(['SIGTERM', []]);
  });

  test.each([
    ['serve', '--port', '0'],
    ['check', '--run'],
  ])('of %s, while it installs', async (command, ...flags) => {
    const tools = folder({ npm: '#!/bin/sh\ntouch started; exec sleep 600' });
    fs.chmodSync(join(tools, 'npm'), 0o755);
    const env = { TMPDIR: folder(), SMSERVE_CACHE_DIR: folder(), PATH: `${tools}:${process.env.PATH}` };
    const program = new Program(smserve(command, await tarOf(folder(MODEL)), ...flags), { env });
    await expect.poll(() => listing(env.SMSERVE_CACHE_DIR).join(), { timeout: 60_000 }).toContain('started');
    await program.stop('SIGINT');
    expect([listing(env.TMPDIR), listing(env.SMSERVE_CACHE_DIR)]).toEqual([[], ['node']]);
  });
});

test('a folder that cannot be written is named with the fix', async () => {
  const [model, blocked] = [folder(MODEL), join(folder({ file: '' }), 'file/below')];
  const results = await Promise.all([
    run(smserve('pack', await tarOf(model), '-o', join(folder(), 'a')), { env: { TMPDIR: join(folder(), 'absent') } }),
    run(smserve('image', model, '-o', blocked)),
    run(smserve('check', model, '--run'), { env: { SMSERVE_CACHE_DIR: blocked } }),
  ]);
  expect(results.map(({ stdout, stderr }) => stdout + stderr)).toEqual([
    expect.stringMatching(/^error: .*absent: it does not exist; create it, or set TMPDIR to another folder\n$/),
    expect.stringMatching(/^error: .*below: a file is in .* --output\n$/),
    expect.stringMatching(/cannot write to the cache .*below.*set SMSERVE_CACHE_DIR/),
  ]);
});

describe.runIf(spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'tmpfs', ROOT]).status === 0)('a full disk', () => {
  /** Runs a command while `disk` holds only 1.5 MB, and then lists the files that are left there. */
  const onSmallDisk = (disk: string, command: string[], env = {}) => {
    const script = 'mount -t tmpfs -o size=1500k tmpfs "$0" && "$@" >&2; find "$0" -type f';
    return run(['unshare', '-rm', 'sh', '-c', script, disk, ...command], { env });
  };

  test('fails pack, which keeps nothing', async () => {
    const [disk, model] = [folder(), folder({ ...MODEL, 'm/1/weights': randomBytes(2 ** 21) })];
    expect(await onSmallDisk(disk, smserve('pack', model, '-o', join(disk, 'a.tar.gz')))).toMatchObject({
      stdout: '',
      stderr: expect.stringContaining(`${disk}: no space is left on its disk; make room, or give another`),
    });
  });

  test('fails an npm install, which is not kept', async () => {
    const disk = folder();
    // A model in TypeScript needs jiti, which is the smallest of the packages.
    const model = folder({
      'm/config.pbtxt': `backend: "javascript"\n${X_TO_Y}`,
      'm/1/model.ts': 'export default {};',
    });
    // This copy of the command does not find the project's own.
    const bundle = folder();
    fs.cpSync(dirname(SMSERVE), bundle, { recursive: true });
    const command = [process.execPath, join(bundle, 'smserve.js'), 'serve', model, '--port', '0'];
    expect(await onSmallDisk(disk, command, { SMSERVE_CACHE_DIR: disk })).toMatchObject({
      stdout: '',
      stderr: expect.stringMatching(
        /INSTALL_FAILED.*no space is left on its disk; make room, or set SMSERVE_CACHE_DIR/,
      ),
    });
  });
});

test('synthesis makes again whatever is cut short in the cache and in cdk.out, and sweeps old leftovers', async () => {
  const [file, content] = await wheel('inhouse', '1.0', 1);
  const model = folder({ ...answering('1'), [file]: content, 'requirements.txt': file });
  const [out, cache] = [folder(), folder()];
  const app = `const cdk = require('aws-cdk-lib'), sm = require('./dist/lib'), app = new cdk.App({ outdir: process.argv[1] });
    const props = { model: sm.ModelSource.fromAsset(process.argv[2]), instanceType: sm.InstanceType.of('ml.c7i.large') };
    new sm.SingleModelEndpoint(new cdk.Stack(app, 'S'), 'E', props);
    app.synth();
    console.log(process.eventNames().filter((name) => String(name).startsWith('SIG') && name !== 'SIGWINCH').length);`;
  const synthesise = () =>
    output([process.execPath, '-e', app, out, model], { cwd: ROOT, env: { SMSERVE_CACHE_DIR: cache } });
  const filesIn = (root: string) =>
    listing(root)
      .map((path) => join(root, path))
      .filter((path) => fs.statSync(path).isFile());
  const assets = () =>
    filesIn(out)
      .filter((path) => path.includes('/asset.'))
      .map((path) => `${path} ${fs.statSync(path).size}`)
      .sort();

  expect(await synthesise()).toBe('0');
  const whole = assets();
  for (const path of [...filesIn(out), ...filesIn(cache)]) if (!path.endsWith('.json')) fs.truncateSync(path, 10);
  write(cache, { 'python/partial-oldest/a': '', 'python/partial-recent/a': '' });
  fs.utimesSync(join(cache, 'python/partial-oldest'), 1, 1);
  await synthesise();
  expect(assets()).toEqual(whole);
  expect(fs.readdirSync(join(cache, 'python'))).toEqual(['partial-recent']);
});

test('thousands of small files are packed from a tar and a zip, with progress, to the same bytes', async () => {
  const data = Array.from({ length: 5000 }, (_, n) => [`m/1/data/${n % 7}/${n}`, 'x'.repeat(n % 600)]);
  const [model, out] = [folder({ ...MODEL, ...Object.fromEntries(data) }), folder()];
  await output(['python3', '-m', 'zipfile', '-c', join(out, 'a.zip'), 'm'], { cwd: model });
  for (const [name, source] of Object.entries({ tar: await tarOf(model), zip: join(out, 'a.zip') })) {
    const { stderr } = await run(smserve('pack', source, '-o', join(out, name)));
    expect(stderr).toMatch(/Unpacking .*Checking 5\d+ files.*Packing .*100% of 5\d+ files/s);
  }
  expect(fs.readFileSync(join(out, 'tar')).equals(fs.readFileSync(join(out, 'zip')))).toBe(true);
  await output(['tar', 'xzf', 'tar'], { cwd: out });
  await output(['diff', '-r', join(model, 'm'), join(out, 'm')]);
});
