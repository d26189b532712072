// Archives as people really make them give a clean one's answers, list what was repaired, and stay as they were.

import { readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect, test } from 'vitest';
import { openModel } from '../../core/archive/unpack';
import { outputStorage } from '../../core/files/storage';
import { type Files, folder, onnx, under } from '../support/files';
import { savedModel, WITH_TENSORFLOW } from '../support/frameworks';
import { chain, declare, onnxModel, X_TO_Y } from '../support/models';
import { output, run, smserve } from '../support/processes';
import { answering } from '../support/python-index';
import { row, serve } from '../support/server';

const CLEAN = onnxModel('m', 'double', X_TO_Y);
const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le');

async function packed(command: string[], files: Files = CLEAN) {
  const file = join(folder(), 'model.bin');
  await output(
    command.map((word) => (word === 'FILE' ? file : word)),
    { cwd: folder(files) },
  );
  return file;
}

function linked() {
  const [root, cache] = [folder({ 'm/config.pbtxt': X_TO_Y, 'm/1/': '' }), folder({ blob: onnx('double') })];
  symlinkSync(join(cache, 'blob'), join(root, 'm/1/model.onnx'));
  return root;
}

function stateOf(path: string) {
  const paths = statSync(path).isDirectory() ? readdirSync(path, { recursive: true, encoding: 'utf8' }) : [''];
  return paths.sort().map((each) => [each, statSync(join(path, each)).mtimeMs]);
}

async function repairsOf(path: string) {
  const { findings } = JSON.parse(await output(smserve('check', path, '--json')));
  return findings.map(({ code }) => code.replace('REPAIR_', '')).sort();
}

test.each<[string, () => Files | string | Promise<string>, string[]]>([
  ['a clean one', () => CLEAN, []],
  [
    'an ONNX file',
    () => join(folder({ 'a.onnx': onnx('double') }), 'a.onnx'),
    ['LINKS', 'MODEL_AT_TOP', 'VERSION_FOLDER'],
  ],
  ['a wrapper folder', () => under('repository', CLEAN), ['WRAPPER_FOLDER']],
  ['a config at the top', () => ({ 'config.pbtxt': X_TO_Y, '1/model.onnx': onnx('double') }), ['MODEL_AT_TOP']],
  ['a bare model', () => ({ 'model.onnx': onnx('double') }), ['MODEL_AT_TOP', 'VERSION_FOLDER']],
  ['no version folder', () => ({ 'm/config.pbtxt': X_TO_Y, 'm/model.onnx': onnx('double') }), ['VERSION_FOLDER']],
  ['version 000000001', () => ({ 'm/000000001/model.onnx': onnx('double') }), ['VERSION_NAME']],
  ['version 00000000', () => ({ 'm/00000000/model.onnx': onnx('double') }), ['VERSION_NAME']],
  ["an ensemble's lost version", () => ({ ...CLEAN, ...chain('e', ['m']) }), ['VERSION_FOLDER']],
  [
    'clutter',
    () => ({
      ...CLEAN,
      '._m': 'x',
      'm/1/._model.onnx': 'x',
      '.DS_Store': 'x',
      '__MACOSX/m/config.pbtxt': 'x',
      '.ipynb_checkpoints/config.pbtxt': 'x',
      'm/2/__pycache__/a.pyc': 'x',
    }),
    ['CLUTTER'],
  ],
  [
    'a README and scripts',
    () => ({ ...CLEAN, 'README.md': 'x', 'export.py': 'import torch', 'scripts/model.py': 'import torch' }),
    ['EXTRA_FILES'],
  ],
  ['a link into a cache', linked, ['LINKS']],
  ['a config from PowerShell', () => ({ ...CLEAN, 'm/config.pbtxt': utf16(X_TO_Y) }), ['ENCODING']],
  ['a .tar.gz by another name', () => packed(['tar', 'czf', 'FILE', 'm']), []],
  ['./ prefixes', () => packed(['tar', 'czf', 'FILE', '.']), ['ARCHIVE_FORMAT']],
  ['a plain tar', () => packed(['tar', 'cf', 'FILE', 'm']), ['ARCHIVE_FORMAT']],
  [
    'a zip with a wrapper',
    () => packed(['python3', '-m', 'zipfile', '-c', 'FILE', 'all'], under('all', CLEAN)),
    ['ARCHIVE_FORMAT', 'WRAPPER_FOLDER'],
  ],
])('%s', async (_title, make, repairs) => {
  const made = await make();
  const path = typeof made === 'string' ? made : folder(made);
  const before = stateOf(path);
  expect(await repairsOf(path)).toEqual(repairs);
  const repacked = join(folder(), 'model.tar.gz');
  await output(smserve('pack', path, '-o', repacked));
  for (const source of [path, repacked]) {
    const server = await serve(source);
    expect((await server.invoke(row(1, 2))).outputs).toEqual({ y: [2, 4] });
    await server.stop();
  }
  expect(stateOf(path)).toEqual(before);
});

test('code/ inside the version folder, for TensorFlow and for PyTorch', async () => {
  const tensorflow = folder({
    ...savedModel('00000000', 'double'),
    '00000000/code/inference.py': 'def input_handler(data, _): return \'{"inputs": [[4]]}\'',
  });
  expect(await repairsOf(tensorflow)).toEqual(['CODE_PLACE', 'VERSION_NAME']);
  expect((await (await serve(tensorflow, WITH_TENSORFLOW)).invoke('')).json).toEqual({ outputs: [[8]] });
  const pytorch = folder(under('1', answering('7')));
  expect(await repairsOf(pytorch)).toEqual(['WRAPPER_FOLDER']);
  expect((await (await serve(pytorch)).invoke('')).json).toEqual([7]);
});

test('labels as UTF-16, and requests with a byte order mark or a charset', async () => {
  const config = `max_batch_size: 1 ${declare('input', 'x')}${declare('output', 'y', 'FP32', '-1', 'label_filename: "labels.txt"')}`;
  const root = folder({ ...onnxModel('m', 'double', config), 'm/labels.txt': utf16('thé\ncafé\n') });
  expect(await repairsOf(root)).toEqual(['ENCODING']);
  const server = await serve(root);
  const request = JSON.stringify({
    ...row(1, 2),
    id: 'é',
    outputs: [{ name: 'y', parameters: { classification: 1 } }],
  });
  const bodies = {
    'utf-8': Buffer.from(`\uFEFF${request}`),
    'utf-16': utf16(request),
    'UTF-16LE': Buffer.from(request, 'utf16le'),
    'iso-8859-1': Buffer.from(request, 'latin1'),
  };
  for (const [charset, body] of Object.entries(bodies)) {
    const reply = await server.invoke(body, { 'content-type': `application/json; charset=${charset}` });
    expect([reply.outputs.y, reply.json.id]).toEqual([['4.000000:1:café'], 'é']);
  }
});

describe('a bad archive is refused, and leaves nothing', () => {
  function tarOf(...entries: (object | object[])[]) {
    const blocks = entries.flat().map((entry) => {
      const block = Buffer.alloc(512);
      new Header({ size: 0, mode: 0o644, mtime: new Date(0), type: 'File', ...entry }).encode(block);
      return block;
    });
    return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
  }
  async function zipOf(code: string) {
    const file = join(folder(), 'a.zip');
    await output([
      'python3',
      '-c',
      `import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "w", 8) as z:\n ${code}`,
      file,
    ]);
    return readFileSync(file);
  }
  const link = (name: string, target: string) =>
    `i = zipfile.ZipInfo("${name}"); i.external_attr = 0o120777 << 16; z.writestr(i, "${target}")`;
  const outside = folder({ secret: 'x' });

  test.each<[string, () => Buffer | Promise<Buffer>, string]>([
    ['an absolute path', () => tarOf({ path: join(outside, 'planted') }), 'would land outside the folder'],
    [
      'a file written through a link',
      () => tarOf({ path: 'a', type: 'SymbolicLink', linkpath: outside }, { path: 'a/planted' }),
      "'a",
    ],
    ['a hard link to a file outside', () => tarOf({ path: 'a', type: 'Link', linkpath: '../../secret' }), "'a'"],
    ['a device', () => tarOf({ path: 'a', type: 'CharacterDevice' }), "'a'"],
    ['a sparse file', () => tarOf({ path: 'a', type: 'SparseFile' }), "'a' is a sparse file"],
    ['a size past the limit', () => tarOf({ path: 'a', size: 2 ** 40 }), 'unpacks to more than 512 GB'],
    ['a size out of all proportion', () => tarOf({ path: 'a', size: 2 ** 32 }), 'over 1000 times its size'],
    ['too many entries', () => tarOf(new Array(200_001).fill({ path: 'a' })), 'more than 200000 entries'],
    ['folders too deep', () => tarOf({ path: 'a/'.repeat(70) }), 'more than 64 folders deep'],
    ['a zip entry that leaves', () => zipOf('z.writestr("../planted", "x")'), 'would land outside the folder'],
    ['a zip link that leaves', () => zipOf(link('a', outside)), 'links to something outside the archive'],
    ['a zip entry through a link', () => zipOf(`${link('a', outside)}; z.writestr("a/planted", "x")`), 'cannot unpack'],
    [
      'a zip that understates a size',
      () => zipOf('z.writestr("a", bytes(99999)); z.filelist[0].file_size = 5'),
      'too many bytes',
    ],
    ['a zip with a changed byte', () => zipOf('z.writestr("a", "abc"); z.filelist[0].CRC = 5'), 'is damaged'],
  ])('%s', async (_title, content, message) => {
    const scratch = folder();
    await expect(openModel(join(folder({ a: await content() }), 'a'), outputStorage(scratch))).rejects.toThrow(message);
    expect([readdirSync(scratch), readdirSync(outside)]).toEqual([[], ['secret']]);
  });

  test('as a finding of smserve check', async () => {
    const { code, stdout } = await run(smserve('check', join(folder({ a: tarOf({ path: '../b' }) }), 'a'), '--json'));
    expect([code, JSON.parse(stdout).findings]).toMatchObject([
      1,
      [{ code: 'ARCHIVE_UNREADABLE', fix: expect.stringContaining('pack it again') }],
    ]);
  });
});
