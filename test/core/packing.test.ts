import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { openModel } from '../../core/archive/unpack';
import { packEntries } from '../../core/files/entries';
import { ModelFiles } from '../../core/files/model-files';
import { outputStorage } from '../../core/files/storage';
import { stageModel } from '../../toolchain/packing/stage';
import { writeArchive } from '../../toolchain/packing/write-archive';
import { folder, write } from '../support/files';

const MODEL = { 'm/config.pbtxt': 'backend: "python"', 'm/1/model.py': 'pass', 'm/2/model.py': 'pass  ' };
const stage = (path: string, into = folder()) => stageModel({ path }, into);

let cache: string;
beforeEach(() => {
  cache = folder();
  vi.stubEnv('SMSERVE_CACHE_DIR', cache);
});

function tarOf(source: string, flags = '-czf') {
  const file = join(folder(), 'model.tar.gz');
  execFileSync('tar', [flags, file, '-C', source, '.']);
  return file;
}

describe('the hash', () => {
  test('is a fixed value, on any machine and in any release', async () => {
    expect((await stage(folder(MODEL))).hash).toMatchInlineSnapshot(
      `"cd0929b557d9605b115e231419074ed4ac83d6ef74ddd6c201d2287955ef5126"`,
    );
  });

  test('and the packed bytes ignore times, modes, links, clutter and the form of the source', async () => {
    const untidy = folder({ ...MODEL, 'm/1/old/__pycache__/a.pyc': '', 'm/3/': '', '.DS_Store': '', '.git/HEAD': '' });
    fs.chmodSync(join(untidy, 'm/config.pbtxt'), 0o600);
    fs.utimesSync(join(untidy, 'm/config.pbtxt'), 1, 1);
    const linked = folder({ 'm/config.pbtxt': MODEL['m/config.pbtxt'], 'm/2/model.py': 'pass  ' });
    fs.symlinkSync(join(folder(MODEL), 'm/1'), join(linked, 'm/1'));

    const results = new Set();
    for (const source of [folder(MODEL), untidy, linked, tarOf(untidy), tarOf(untidy, '-cf')]) {
      vi.stubEnv('SMSERVE_CACHE_DIR', folder());
      const { hash, file } = await stage(source);
      results.add(hash + fs.readFileSync(file, 'hex'));
    }
    expect(results.size).toBe(1);
  });

  test('changes with content, even when the size and the modification time are kept', async () => {
    const source = folder(MODEL);
    const file = join(source, 'm/1/model.py');
    fs.utimesSync(file, 5, 5);
    const before = await stage(source);
    fs.writeFileSync(file, 'PASS');
    fs.utimesSync(file, 5, 5);
    expect((await stage(source)).hash).not.toBe(before.hash);
  });
});

test("the system's tar reads long names, other alphabets, an empty version and the executable bit", async () => {
  const long = `m/1/${'long-'.repeat(40)}/données-模型.txt`;
  const source = folder({ ...MODEL, [long]: 'far', 'e/config.pbtxt': '', 'e/2/': '', 'run.sh': '' });
  fs.chmodSync(join(source, 'run.sh'), 0o700);
  const unpacked = folder();
  execFileSync('tar', ['-xzf', (await stage(source)).file, '-C', unpacked]);
  expect(fs.readFileSync(join(unpacked, long), 'utf8')).toBe('far');
  expect(fs.readdirSync(join(unpacked, 'e'))).toEqual(['2', 'config.pbtxt']);
  expect(fs.statSync(join(unpacked, 'run.sh')).mode & 0o111).toBe(0o111);
});

describe('the cache', () => {
  test('an unchanged model is not packed again: not for another output folder, and not after a touch', async () => {
    const source = folder(MODEL);
    const inodes = [fs.statSync((await stage(source)).file).ino, fs.statSync((await stage(source)).file).ino];
    fs.utimesSync(join(source, 'm/config.pbtxt'), 9, 9);
    inodes.push(fs.statSync((await stage(source)).file).ino);
    expect(new Set(inodes).size).toBe(1);
  });

  test('an archive that was overwritten at the same size is packed again', async () => {
    const source = folder(MODEL);
    const { file } = await stage(source);
    const whole = fs.readFileSync(file);
    fs.writeFileSync(file, Buffer.alloc(whole.length));
    expect(fs.readFileSync((await stage(source)).file)).toEqual(whole);
  });

  test('keeps only the latest archive of a source, and survives being damaged', async () => {
    const source = folder(MODEL);
    await stage(source);
    const { hash } = await stage(write(source, { 'm/1/model.py': 'changed' }));
    const packed = join(cache, 'packed');
    expect(fs.readdirSync(packed).filter((name) => name.endsWith('.gz'))).toEqual([`${hash}.tar.gz`]);

    fs.rmSync(join(packed, `${hash}.tar.gz`));
    for (const name of fs.readdirSync(packed)) fs.writeFileSync(join(packed, name), '{');
    expect(gunzipSync(fs.readFileSync((await stage(source)).file)).includes('changed')).toBe(true);
  });
});

test('a file that changes while it is packed fails, and leaves no archive', async () => {
  const [source, target] = [folder(MODEL), folder()];
  const entries = packEntries(new ModelFiles(source));
  write(source, { 'm/1/model.py': 'much longer now' });
  await expect(writeArchive(entries, join(target, 'a.tar.gz'))).rejects.toThrow("'m/1/model.py' changed while");
  expect(fs.readdirSync(target)).toEqual([]);
});

test('a tar keeps its links, its executable bits, and the last of two entries of one name', async () => {
  const source = folder({ 'a/run': 'first', b: 'b' });
  fs.chmodSync(join(source, 'a/run'), 0o755);
  fs.linkSync(join(source, 'a/run'), join(source, 'hard'));
  fs.symlinkSync('a', join(source, 'soft'));
  const file = tarOf(source, '-cf');
  execFileSync('tar', ['-rf', file, '-C', folder({ b: 'later' }), './b']);
  const { directory } = await openModel(file, outputStorage(folder()));
  const contents = ['hard', 'soft/run', 'b'].map((path) => fs.readFileSync(join(directory, path), 'utf8'));
  expect([contents, fs.statSync(join(directory, 'hard')).mode & 0o100]).toEqual([['first', 'first', 'later'], 0o100]);
});

describe('unpacking fails, and leaves nothing behind,', () => {
  function archiveWith(entry: object) {
    const block = Buffer.alloc(512 * 3);
    new Header({ size: 0, mode: 0o644, mtime: new Date(0), type: 'File', ...entry }).encode(block);
    return gzipSync(block);
  }

  test.each<[string, () => Buffer, string]>([
    ['on a path that leaves the folder', () => archiveWith({ path: '../escaped' }), "entry '../escaped'"],
    [
      'on a link that leaves it',
      () => archiveWith({ path: 'link', type: 'SymbolicLink', linkpath: folder() }),
      "'link'",
    ],
    ['on a file that is cut short', () => fs.readFileSync(tarOf(folder(MODEL))).subarray(0, 120), 'cut short'],
    ['on a zip that is cut short', () => Buffer.from('PK\x03\x04'), 'cut short'],
    ['on anything else', () => Buffer.from('text'), 'it is not a tar or zip archive'],
  ])('%s', async (_title, content, message) => {
    const scratch = folder();
    await expect(
      openModel(join(folder({ 'a.tar.gz': content() }), 'a.tar.gz'), outputStorage(scratch)),
    ).rejects.toThrow(message);
    expect(fs.readdirSync(scratch)).toEqual([]);
  });
});
