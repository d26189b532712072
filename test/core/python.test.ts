import { describe, expect, test } from 'vitest';
import { describeArchive } from '../../core/archive/describe';
import { ModelFiles } from '../../core/files/model-files';
import { recipeId } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { scanPython } from '../../core/python/scan';
import { type Files, folder, under } from '../support/files';
import { pythonModel } from '../support/models';

const read = (files: Files) => describeArchive(new ModelFiles(folder(files)));
const SCRIPT = { 'code/inference.py': 'def model_fn(d): pass' };
const SAVED = { '1/saved_model.pb': 'x' };

test('imports are found with their lines and their guards, and not in strings or comments', () => {
  const source = `"""import docstring"""
import a, b.c as d  # import comment
from . import e; from f.g import (h,
    i as j,)
try: import k
except ImportError:
    k = None
class C:
    async def method(self, x: int = {1: 2}):
        import \\
            l
text = '''
import string'''
if TYPE_CHECKING:
\timport m
import n`;
  const { imports, definitions } = scanPython(source.replaceAll('\n', '\r\n'));
  expect(imports.map(({ module, names, line, when }) => [module, ...names, line, when].join(' '))).toEqual([
    'a 2 always',
    'b.c 2 always',
    '. e 3 always',
    'f.g h i 3 always',
    'k 5 guarded',
    'l 10 deferred',
    'm 15 guarded',
    'n 16 always',
  ]);
  expect([...definitions.keys()]).toEqual(['a', 'd', 'e', 'h', 'j', 'k', 'C', 'text', 'm', 'n']);
});

test.each<[string, Files, string[]]>([
  ['a bare SavedModel', { 'saved_model.pb': 'x' }, ['model tensorflow_serving']],
  [
    'an Estimator export',
    { 'export/Servo/171/saved_model.pb': 'x', 'checkpoint/saved_model.pb': 'x' },
    ['Servo tensorflow_serving'],
  ],
  [
    'a wrapped SavedModel with a script',
    under('model', { ...SAVED, 'code/inference.py': 'def handler(d, c): pass' }),
    ['inference tensorflow_handler', 'model tensorflow_serving'],
  ],
  [
    'a SavedModel beside its training script',
    { ...SAVED, 'code/train.py': 'def model_fn(f, l): pass' },
    ['model tensorflow_serving'],
  ],
  ["a SavedModel in Triton's layout", { 'm/1/model.savedmodel/saved_model.pb': 'x' }, ['m tensorflow']],
  [
    'a script beside its network',
    { ...SCRIPT, 'code/model.py': '', 'model.py': '', 'model.pth': 'x' },
    ['model pytorch_toolkit'],
  ],
  ['a script that loads an ONNX file', { ...SCRIPT, 'model.onnx': 'x' }, ['model pytorch_toolkit']],
  ['a wrapped script', under('a/b', SCRIPT), ['model pytorch_toolkit']],
  ['ONNX beside the checkpoint that it came from', { 'model.onnx': 'x', 'best.pt': 'x' }, ['model onnxruntime']],
  ['a repository beside a script', { ...pythonModel('m', ''), ...SCRIPT }, ['m python']],
])('the layout of %s', (_title, files, models) => {
  expect(read(files).models.map(({ name, backend, problem }) => problem?.message ?? `${name} ${backend}`)).toEqual(
    models,
  );
});

describe('needs', () => {
  const needsOf = (files: Files) => read(files).models[0].python;

  test("a script gets what it imports of AWS's preinstalled packages, by way of its own modules only", () => {
    const files = {
      'code/inference.py': 'from helpers import images\ndef model_fn(d): import sklearn.svm',
      'code/helpers/images.py': 'from ..helpers import other\nimport cv2, yaml',
      'code/helpers/other.py': 'from PIL import Image',
      'code/lib/yaml/__init__.py': 'try: import torch\nexcept ImportError: pass',
      'code/train.py': 'import torch',
    };
    expect(needsOf(files).packages).toEqual(['numpy', 'opencv-python-headless', 'pillow', 'scikit-learn']);
  });

  test.each(['', 'code/', 'code/lib/', 'm/', 'm/1/'])('%srequirements.txt is read', (place) => {
    expect(needsOf({ ...pythonModel('m', ''), [`${place}requirements.txt`]: 'six' }).requirements.lines).toEqual([
      'six',
    ]);
  });

  test('the same requirements are one recipe, however they are written, and other files make another', async () => {
    const idOf = (files: Files) => {
      const root = folder({ ...SCRIPT, ...files });
      return recipeId(describeArchive(new ModelFiles(root)).models[0].python, root);
    };
    const plain = await idOf({ 'requirements.txt': 'a\nb >= 1\n' });
    expect(
      await idOf({ 'code/requirements.txt': '\uFEFFb \\\r\n  >= 1 # why\r\n\r\n-r base.txt', 'code/base.txt': 'a' }),
    ).toBe(plain);
    const withCode = (code: string) => idOf({ 'requirements.txt': './mylib[extra]', 'mylib/a.py': code });
    expect(await withCode('K = 2')).toBe(await withCode('K = 2'));
    expect(await withCode('K = 2')).not.toBe(await withCode('K = 3'));
  });

  test('addresses and markers pass as they are', () => {
    const lines = [
      '--extra-index-url https://example.com/simple',
      'a @ https://example.com/a-1-py3-none-any.whl',
      'b[c]>=1; os_name == "posix"',
      'git+https://example.com/d.git#egg=d',
    ];
    expect(needsOf({ ...SCRIPT, 'requirements.txt': lines.join('\n') }).requirements.lines).toEqual(lines);
    expect(lines.map(packageNameOf)).toEqual([undefined, 'a', 'b', undefined]);
  });

  test.each(['-r ../../outside.txt', 'numpy @ file:///croot/numpy_1/work', './absent.whl'])(
    '%s is refused with its line',
    (line) => {
      expect(read({ ...SCRIPT, 'code/requirements.txt': `six\n${line}` }).models[0].problem).toMatchObject({
        code: 'REQUIREMENTS_INVALID',
        message: expect.stringMatching(/^code\/requirements.txt:2: .* is not in the archive/),
      });
    },
  );
});
