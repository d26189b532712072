// Which of AWS's containers an archive is taken for, and which versions its files call for.
import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { codeLocationOf } from '../../core/archive/code-location';
import { type DescribeOptions, describeArchive, listArchive } from '../../core/archive/describe';
import { describeFinding } from '../../core/base/findings';
import { awsImageNamed } from '../../core/python/aws-images';
import { appliesOn, pythonsFor } from '../../core/python/markers';
import { allows } from '../../core/python/versions';
import { neededFiles } from '../../toolchain/hub/fetch-model';
import { LFS_POINTER, mistakes } from '../support/checks';
import { type Files, folder, onnx, under } from '../support/files';
import { savedModel } from '../support/frameworks';
import { BERT, BOOSTER, FOREST, LOAD_JOBLIB, recorded, withConfig } from '../support/recorded';

function read(files: Files, given: DescribeOptions = {}, code?: Files) {
  const options = { ...given, codeFolder: code && folder(code) };
  const archive = describeArchive(listArchive(folder(files), options), options);
  const [model] = archive.models;
  const said = [...archive.findings, ...model.findings].map(
    (each) => `${each.severity} ${each.code} ${describeFinding(each)}`,
  );
  return { ...model, said: said.join('\n'), pins: model.python?.hints?.pins };
}

const script = (text: string, requirements?: string): Files => ({
  'code/inference.py': text,
  ...(requirements && { 'code/requirements.txt': requirements }),
});
const MODEL_FN = 'def model_fn(folder): pass\n';
const PICKLED_BOOSTER = recorded('xgboost-pickle-binary');
const without = (files: Files, pattern: RegExp) =>
  Object.fromEntries(Object.entries(files).filter(([name]) => !pattern.test(name)));

describe('the container', () => {
  test.each<[string, Files, string, string]>([
    ['a lone estimator', FOREST, 'sklearn', "'model.joblib' is a pickled estimator"],
    ['one under any name, in a wrapper folder', { 'out/rf.sav': FOREST['model.joblib'] }, 'sklearn', "'out/rf.sav' is"],
    ['an estimator with a script', { ...FOREST, ...script(LOAD_JOBLIB) }, 'sklearn', 'is a pickled estimator'],
    [
      'a script that imports sklearn',
      script(`import sklearn\n${MODEL_FN}`),
      'sklearn',
      'imports sklearn, and not torch',
    ],
    [
      'a scaler beside torch',
      { ...FOREST, ...script(`import torch\n${LOAD_JOBLIB}`) },
      'pytorch_toolkit',
      'imports torch',
    ],
    ['a booster beside a README', { ...BOOSTER, 'README.md': 'x' }, 'xgboost', "passed over 'README.md'"],
    [
      'a pickled booster called model.pkl',
      { 'model.pkl': PICKLED_BOOSTER['xgboost-model'] },
      'xgboost',
      'is a booster',
    ],
    ['a script that imports xgboost', script(`import xgboost\n${MODEL_FN}`), 'xgboost', 'imports xgboost'],
    [
      'a script that makes its own DMatrix',
      {
        ...BOOSTER,
        ...script(`import xgboost\n${MODEL_FN}def predict_fn(x, m):\n\n    return m.predict(xgboost.DMatrix(x))`),
      },
      'sklearn',
      'gives XGBoost an array',
    ],
    ['a pretrained model', BERT, 'huggingface', "'config.json' describes"],
    ['one with only an output_fn', { ...BERT, ...script('def output_fn(p, a): pass') }, 'huggingface', 'describes'],
    [
      'transformers that nothing lists',
      script(`import transformers\n${MODEL_FN}`),
      'huggingface',
      'no requirement lists it',
    ],
    [
      'transformers that is listed, with keys read from the input',
      script(
        `import transformers\n${MODEL_FN}def predict_fn(data, model):\n    return data.pop("inputs")`,
        'transformers',
      ),
      'huggingface',
      'expects parsed JSON',
    ],
    [
      'transformers that is listed, with an input_fn',
      { ...BERT, ...script(`import transformers\n${MODEL_FN}def input_fn(b, t): pass`, 'transformers') },
      'pytorch_toolkit',
      'needs neither',
    ],
    ['a traced model beside its config', { ...BERT, 'model.pt': 'x' }, 'pytorch_toolkit', ''],
    ['an exported ONNX model beside its config', { ...BERT, 'model.onnx': onnx('double') }, 'onnxruntime', ''],
    ['an ONNX model beside its estimator', { ...FOREST, 'model.onnx': onnx('double') }, 'onnxruntime', ''],
    ['a SavedModel beside a scaler', { ...FOREST, ...savedModel('1', 'double') }, 'tensorflow_serving', ''],
    ['an MLflow folder with a script', { ...FOREST, MLmodel: 'x', ...script(LOAD_JOBLIB) }, 'sklearn', ''],
  ])('%s', (_title, files, backend, reason) => {
    expect(read(files)).toMatchObject({ backend, problem: undefined, said: expect.stringContaining(reason) });
  });

  test.each<[string, Files, string, DescribeOptions?]>([
    [
      'keys that only output_fn reads',
      script(`import torch\n${MODEL_FN}def predict_fn(data, m): pass\ndef output_fn(data, a): return data["sum"]`),
      'pytorch_toolkit',
    ],
    [
      "keys that are read from the model's result",
      script(`import torch\n${MODEL_FN}def predict_fn(x, m):\n    x = m(x)\n    return x["out"]`),
      'pytorch_toolkit',
    ],
    [
      'a DMatrix that a helper makes',
      {
        ...BOOSTER,
        ...script(
          `import xgboost\n${MODEL_FN}def score(m, x): return m.predict(xgboost.DMatrix(x))\ndef predict_fn(x, m): return score(m, x)`,
        ),
      },
      'sklearn',
    ],
    ['Neuron in a comment', script(`import torch  # not torch_neuronx\n${MODEL_FN}`), 'pytorch_toolkit'],
    [
      'TorchScript under any name, beside a booster',
      { ...BOOSTER, 'net.pt': 'PK net/constants.pkl' },
      'pytorch_toolkit',
    ],
    ["a trainer's state beside a pretrained model", { ...BERT, 'optimizer.pt': 'PK a/data.pkl' }, 'huggingface'],
    [
      'HF_MODEL_ID beside a wrapped script',
      under('model', script(`import torch\n${MODEL_FN}`)),
      'pytorch_toolkit',
      { hfModelId: 'a/b' },
    ],
  ])('is not mistaken for %s', (_title, files, backend, options) => {
    expect(read(files, options).backend).toBe(backend);
  });

  test('is not mentioned where there was no other to choose', () => {
    expect(read(script(`import torch\n${MODEL_FN}`)).said).toBe('');
  });

  test('is the one that compatibleWith names, for a script', () => {
    const files = { ...FOREST, ...script(LOAD_JOBLIB) };
    expect(read(files, { compatibleWith: 'pytorch-inference' }).backend).toBe('pytorch_toolkit');
    expect(read(FOREST, { compatibleWith: 'sagemaker-xgboost:1.7-1' }).backend).toBe('sklearn');
  });

  test.each<[Files, string]>([
    [{ ...FOREST, MLmodel: 'flavors:' }, 'an MLflow model'],
    [under('model', { ...BERT, 'serving.properties': 'engine=Python' }), 'a model for DJL Serving'],
    [{ 'model.py': 'from djl_python import Input\ndef handle(inputs): pass' }, 'a model for DJL Serving'],
    [{ 'net.xml': '<?xml version="1.0"?>\n<net name="a" version="11">', 'net.bin': 'x' }, 'an OpenVINO model'],
    [{ 'model.pt': 'PK model/code/__torch__/torch_neuronx/xla_impl/trace.py' }, 'a model compiled for AWS Neuron'],
    [script(`import torch, torch_neuron\n${MODEL_FN}`), 'a model compiled for AWS Neuron'],
    [{ 'model_algo-1': 'x' }, "a model of one of SageMaker's built-in algorithms"],
  ])('is named if we do not replace it: %#', (files, what) => {
    expect(mistakes(files)).toEqual([
      expect.stringMatching(new RegExp(`^error FORMAT_UNSUPPORTED .*${what}.*Runtime.fromContainer`)),
    ]);
  });
});

test.each<[string, Files, RegExp]>([
  ['a booster that is cut short', { 'xgboost-model': BOOSTER['xgboost-model'].slice(0, 5000) }, /^error FILE_DAMAGED/],
  ['a booster that is a pointer', { 'xgboost-model': LFS_POINTER }, /^error FILE_IS_LFS_POINTER/],
  [
    'boosters of two widths',
    { ...BOOSTER, other: recorded('xgboost-old-binary-regression')['xgboost-model'] },
    /averaged, but take 6 and 4 features/,
  ],
  ['an empty estimator', { 'model.joblib': '' }, /^error FILE_EMPTY/],
  [
    'two estimators',
    { 'a.pkl': FOREST['model.joblib'], 'b.pkl': FOREST['model.joblib'] },
    /only pickled estimator.*'a.pkl', 'b.pkl'/,
  ],
  ['a scaler that nothing loads', { ...FOREST, 'scaler.pkl': FOREST['model.joblib'] }, /^warning .*not 'scaler.pkl'/],
  ['an estimator under bzip2', { 'model.joblib': 'BZh91AY&SY' }, /^warning VERSION_UNCERTAIN .*bz2/],
  ['a bare encoder', withConfig(BERT, { architectures: ['BertModel'] }), /^error TASK_UNKNOWN .*set HF_TASK/],
  ['no tokenizer', without(BERT, /token|vocab/), /^error FILE_MISSING .*no tokenizer/],
  ['no weights', without(BERT, /safetensors/), /^error FILE_MISSING .*no PyTorch weights/],
  ['weights that are a pointer', { ...BERT, 'model.safetensors': LFS_POINTER }, /^error FILE_IS_LFS_POINTER/],
  [
    'a missing shard',
    { ...BERT, 'model.safetensors.index.json': '{"weight_map": {"a": "model-00001-of-00002.safetensors"}}' },
    /^error FILE_MISSING model-00001-of-00002.safetensors/,
  ],
  [
    'a pin against the pickle',
    { ...FOREST, 'requirements.txt': 'scikit-learn==1.5.0' },
    /^warning VERSION_UNCERTAIN .*1.2.1 wrote/,
  ],
  [
    'an XGBoost that is older than the booster',
    { ...BOOSTER, 'requirements.txt': 'xgboost==1.3.3' },
    /^warning VERSION_UNCERTAIN .*may not load with 'xgboost==1.3.3'/,
  ],
  [
    'a pickle from before any installable version',
    {
      'model.pkl': Buffer.from(
        '\x80\x02csklearn.svm.classes\nSVC\n)\x81}X\x10\0\0\0_sklearn_versionX\x06\0\0\x000.18.1sb.',
        'latin1',
      ),
    },
    /^warning VERSION_UNCERTAIN .*0.18.1 wrote this, and it may not load with 0.19.2/,
  ],
  [
    'a stale lock',
    { ...script(MODEL_FN, 'six>=1.17'), 'code/smserve.lock': '# python: 3.9\nnumpy==1.24.2\nsix==1.16.0' },
    /^error LOCK_STALE .*version 1.16.0/,
  ],
  [
    'a stale lock, for a line with a marker',
    {
      ...script(MODEL_FN, 'six==1.17.0 ; python_version >= "3.9"\nabsent ; python_version < "3.9"'),
      'code/smserve.lock': '# python: 3.9\nnumpy==1.24.2\nsix==1.16.0',
    },
    /^error LOCK_STALE .*version 1.16.0/,
  ],
  [
    'a damaged lock',
    { ...script(MODEL_FN), 'smserve.lock': '<<<<<<< HEAD' },
    /^error REQUIREMENTS_INVALID smserve.lock/,
  ],
])('%s is named', (_title, files, pattern) => {
  expect(mistakes(files)).toEqual([expect.stringMatching(pattern)]);
});

test('a mistyped task is named', () => {
  expect(read(BERT, { hfTask: 'text-clasification' }).said).toMatch(
    /error TASK_UNKNOWN .*did you mean 'text-classification'/,
  );
});

describe('the versions', () => {
  const estimator = FOREST['model.joblib'] as Buffer;
  const keras = 'import tensorflow as tf\ndef model_fn(d): return tf.keras.models.load_model(d)';
  test.each<[string, Files, string[] | undefined]>([
    ['joblib', FOREST, ['joblib>=1.2', 'scikit-learn==1.2.1']],
    ['joblib under zlib', { 'model.joblib': deflateSync(estimator) }, ['joblib>=1.2', 'scikit-learn==1.2.1']],
    ['joblib under gzip', { 'model.pkl.gz': gzipSync(estimator) }, ['joblib>=1.2', 'scikit-learn==1.2.1']],
    ['a plain pickle', recorded('sklearn-string-labels'), ['scikit-learn==1.2.1']],
    ['a pickle that no code could load', { ...FOREST, ...script(`import torch\n${MODEL_FN}`) }, undefined],
    [
      'a pickle beside json.loads',
      { ...FOREST, ...script(`import json, torch\njson.loads("1")\n${MODEL_FN}`) },
      undefined,
    ],
    [
      'a pickle that the requirements overrule',
      { ...recorded('sklearn-string-labels'), 'requirements.txt': 'scikit_learn>=1.3' },
      undefined,
    ],
    ['a JSON booster', BOOSTER, ['xgboost==1.7.*']],
    ['a UBJSON booster', recorded('xgboost-ubjson-selected-output'), ['xgboost==1.7.*']],
    ['a binary booster', recorded('xgboost-old-binary-regression'), ['xgboost==1.7.*']],
    ['a pickled booster', PICKLED_BOOSTER, ['xgboost==1.2.*']],
    ['a config', BERT, ['transformers==4.51.3']],
    ['a development version', withConfig(BERT, { transformers_version: '4.41.0.dev0' }), ['transformers==4.41.*']],
    [
      'a config that is older than its safetensors',
      withConfig(BERT, { transformers_version: '4.6.1' }),
      ['transformers==4.51.3'],
    ],
    [
      'a pipeline that version 5 lacks',
      withConfig(BERT, { transformers_version: '5.2.0', architectures: ['BertForQuestionAnswering'] }),
      ['transformers==4.57.*'],
    ],
    ['Keras 2', { 'model.keras': 'PK{"keras_version": "2.13.1"}', ...script(keras) }, ['tensorflow==2.15.1']],
    ['Keras 3', { 'model.keras': 'PK{"keras_version": "3.4.1"}', ...script(keras, 'tensorflow') }, undefined],
    ['torchtext', script(`import torchtext\n${MODEL_FN}`), ['torch==2.3.1', 'torchtext==0.18.0']],
    ["torchtext's first API", script(`from torchtext import data\ndata.Field()\n${MODEL_FN}`), ['torchtext==0.6.0']],
  ])('of %s', (_title, files, pins) => {
    expect(read(files).pins).toEqual(pins);
  });

  test('are late enough for DLPack, beside an old pin', () => {
    const { python } = read(script(`tensor.to_dlpack()\n${MODEL_FN}`, 'torch==1.10.2'));
    expect(python.hints.notBefore).toBe('2022-06-22');
  });

  test('include the libraries that only the pickle names', () => {
    expect(read({ ...FOREST, ...script(LOAD_JOBLIB) }).python.packages).toEqual(['joblib', 'numpy', 'scikit-learn']);
  });

  test.each([
    ['x.astype(np.float)', '1.24'],
    ['numpy.NaN', '2'],
    ['np.fromstring(body, np.uint8)', '2'],
    ['np.fromstring(body, sep=",")', undefined],
    ['x = "#"; np.float', '1.24'],
    ['np.float32  # np.float was removed', undefined],
    ['"""Not np.float,\nnor \\""" np.int"""', undefined],
    ['np.float32, np.int_, np.nan\n# np.float', undefined],
  ])('of NumPy, for %s', (line, before) => {
    expect(read(script(`${line}\n${MODEL_FN}`)).python.hints?.numpyBefore).toBe(before);
  });

  test.each([
    ['sagemaker-xgboost:1.7-1', '3.9', 'xgboost==1.7.4'],
    ['683313688378.dkr.ecr.us-east-1.amazonaws.com/sagemaker-scikit-learn:1.0-1-cpu-py3', '3.8', 'scikit-learn==1.0.2'],
    [
      'huggingface-pytorch-inference:1.13.1-transformers4.26.0-gpu-py39-cu117-ubuntu20.04',
      '3.9',
      'transformers==4.26.0',
    ],
    ['pytorch-inference:2.0-gpu-py310', '3.10', 'torch==2.0.*'],
    ['tensorflow-inference:2.12.1-cpu', undefined, 'tensorflow==2.12.1'],
  ])('of the image %s', (name, python, pin) => {
    expect(awsImageNamed(name)).toMatchObject({ python, pins: expect.arrayContaining([pin]) });
  });

  test.each([
    ['a>=1.2,<2', '1.10', true],
    ['a~=1.2.0', '1.3', false],
    ['a~=1.2', '1.3', true],
    ['a==1.2.*', '1.20.0', false],
    ['a==1.2', '1.2.0', true],
    ['a!=1.2; python_version < "1"', '1.3', true],
  ])('%s allows %s: %s', (line, version, verdict) => {
    expect(allows(line, version)).toBe(verdict);
  });

  test("follow the Python of a file that Poetry exported, and not a backport's marker", () => {
    const exported = 'six==1.16.0 ; python_version >= "3.10" and python_full_version < "3.11.0"';
    expect(pythonsFor([exported], ['3.11', '3.10', '3.9'])).toEqual(['3.10']);
    expect(pythonsFor(['six', 'dataclasses; python_version < "3.10"'], ['3.11', '3.9'])).toEqual(['3.11', '3.9']);
    expect(appliesOn('colorama; sys_platform == "win32"', '3.11')).toBeUndefined();
  });
});

describe('code that is kept apart', () => {
  const own = { ...FOREST, ...script(LOAD_JOBLIB, 'six==1.15.0') };
  const apart = { 'score.py': LOAD_JOBLIB, 'requirements.txt': 'six==1.16.0' };

  test("replaces the archive's script and requirements", () => {
    const { handler, python } = read(own, {}, apart);
    expect([handler.script, python.requirements.lines]).toEqual([
      expect.stringMatching(/^\/.*score.py$/),
      ['six==1.16.0'],
    ]);
  });

  test('serves only the archives that have no script, on a multi-model endpoint', () => {
    expect(read(own, { multiModel: true }, apart).python.requirements.lines).toEqual(['six==1.15.0']);
    expect(read(FOREST, { multiModel: true }, apart).handler.script).toMatch(/score.py$/);
  });

  test('is checked where the archive cannot be seen', () => {
    expect(read({}, { isArchiveUnseen: true }, { 'a.py': 'def predict_fn(x, m): pass' }).problem).toBeUndefined();
    expect(read({}, { isArchiveUnseen: true }, { 'a.py': 'def input_handler(d, c): pass' }).backend).toBe(
      'tensorflow_handler',
    );
  });

  test('is named where nothing would call it', () => {
    expect(read(FOREST, { program: 'score.py' }, { 'score.py': 'def load(): pass' }).said).toMatch(
      /error HANDLER_INVALID .*score.py:1: it defines none/,
    );
    expect(read(savedModel('1', 'double'), {}, apart).said).toMatch(/warning HANDLER_UNUSED .*calls no hook/);
  });

  test('is named where the entry point is not in it', () => {
    expect(read(FOREST, { program: 'v3.py' }, { 'inference.py': LOAD_JOBLIB }).said).toMatch(
      /error HANDLER_INVALID .*the entry point is 'v3.py'/,
    );
  });

  test("may hold only a pickle's classes", () => {
    const { problem, handler } = read(FOREST, {}, { 'steps.py': 'class Clip: pass' });
    expect([problem, handler.script, handler.importPath.length]).toEqual([undefined, undefined, 1]);
  });

  test("gives way to the archive's script if it is only the training source", () => {
    const training = { 'train.py': 'import argparse', 'requirements.txt': 'six==1.16.0' };
    const { handler, python, said } = read(own, { program: 'inference.py' }, training);
    expect([handler.script, python.requirements.lines]).toEqual(['code/inference.py', ['six==1.15.0']]);
    expect(said).toMatch(/warning HANDLER_UNUSED .*served without it/);
  });

  test('serves ONNX files on a multi-model endpoint only if it runs them itself', () => {
    const backendOf = (path: string, code: Files) =>
      read({ [path]: onnx('double') }, { multiModel: true }, code).backend;
    expect([
      backendOf('model.onnx', apart),
      backendOf('m/1/model.onnx', apart),
      backendOf('model.onnx', { 'inference.py': `import onnxruntime\n${MODEL_FN}` }),
    ]).toEqual(['onnxruntime', 'onnxruntime', 'pytorch_toolkit']);
  });

  test('may be in any folder of the archive', () => {
    const options = { codeLocation: '/opt/ml/model/src', program: 'score.py' };
    expect(read({ ...FOREST, ...under('src', apart) }, options).handler.script).toBe('src/score.py');
  });

  test.each([
    [{ codeLocation: '/opt/ml/model/code' }, undefined],
    [{ codeLocation: 'file:///src' }, '/src'],
    [{ codeLocation: 's3://b/job/sourcedir.tar.gz' }, { bucket: 'b', key: 'job/sourcedir.tar.gz' }],
    [{ codeLocation: 's3://b/code' }, { bucket: 'b', key: 'code/' }],
    [
      { tfsCodeBucket: 'b', tfsCodePrefix: 'code' },
      { bucket: 'b', key: 'code/' },
    ],
  ])('is found from %j', (settings, location) => {
    expect(codeLocationOf(settings)).toEqual(location);
  });
});

test('of a Hub repository, only one form of the weights is fetched, and nothing that would run as the script', () => {
  const needed = ['config.json', 'model.safetensors', 'spiece.model', '2_Dense/pytorch_model.bin'];
  const others = [
    'pytorch_model.bin',
    'tf_model.h5',
    'onnx/config.json',
    'code/inference.py',
    'requirements.txt',
    '.gitattributes',
  ];
  expect(neededFiles([...needed, ...others].map((path) => ({ path, size: 1 }))).map(({ path }) => path)).toEqual(
    needed,
  );
});
