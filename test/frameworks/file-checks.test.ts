// What a check says of a file from its bytes, held against what the real library does when it loads that file.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { openModel } from '../../core/archive/unpack';
import { BUNDLED_RELEASE } from '../../core/formats/onnx/version-check';
import { INSTANCE_TYPES } from '../../toolchain/preflight/instance-table';
import { mistakes } from '../support/checks';
import { type Files, folder, onnx, ROOT, under } from '../support/files';
import { directly, made, WITH_FORESTS, WITH_TORCH } from '../support/frameworks';
import { callFromPython, declare, onnxModel, parameter, pythonModel, X_TO_Y } from '../support/models';
import { output, run, smserve } from '../support/processes';
import { row, serve, startFailure } from '../support/server';

const ON_CPU = { instance: { name: 'ml.m5.large', ...INSTANCE_TYPES.get('ml.m5.large') } };
const PYTHON = join(ROOT, '.cache/python/bin/python');

/** Runs each script in a fork of one Python, so that the frameworks are imported once and no case affects another. */
async function failuresOf(environment: typeof WITH_TORCH, imports: string, scripts: string[]): Promise<boolean[]> {
  const code = `${imports}
import json, multiprocessing, sys
def fails(script):
    child = multiprocessing.get_context("fork").Process(target=exec, args=(script, globals()))
    child.start()
    child.join()
    return child.exitcode != 0
print(json.dumps([fails(script) for script in sys.argv[1:]]))`;
  return directly(environment, code, ...scripts);
}

/** Checks archives whose model_fn returns an expression of `path`, and runs each model_fn with no server. */
async function verdicts(environment: typeof WITH_TORCH, imports: string, archives: [string, Buffer][]) {
  const cases = archives.map(([expression, weights]) => {
    const script = `${imports}\ndef model_fn(folder):\n    path = folder + "/weights"\n    return ${expression}`;
    const root = folder({ 'code/inference.py': script, weights });
    return { root, call: `${script}\nmodel_fn(${JSON.stringify(root)})` };
  });
  const failures = await failuresOf(
    environment,
    imports,
    cases.map(({ call }) => call),
  );
  return cases.map(({ root }, index) => ({ found: mistakes(root, ON_CPU).join('\n'), fails: failures[index] }));
}

type Verdicts = Awaited<ReturnType<typeof verdicts>>;

const numbered = (cases: string[][]) => cases.map(([a, b, message], index) => [a, b, message, index] as const);
const verdictWith = (message: string) => ({
  found: message && expect.stringContaining(message),
  fails: message !== '',
});

describe('a file of torch', () => {
  const CASES = [
    ['state.pth', 'torch.jit.load(path)', 'which is a state dict'],
    ['state.pth', 'torch.load(path).eval()', 'holds a state dict, and this takes it for a model'],
    ['state.pth', 'pickle.load(open(path, "rb"))', 'pickle.load cannot read'],
    ['whole.pth', 'net.load_state_dict(torch.load(path, weights_only=False))', 'holds a whole model'],
    ['checkpoint.pth', 'net.load_state_dict(torch.load(path))', "pass its ['model_state_dict']"],
    ['parallel.pth', 'net.load_state_dict(torch.load(path))', "each key begins with 'module.'"],
    ['of_main.pth', 'torch.load(path, weights_only=False)', "it names 'Double' in __main__"],
    ['cuda.pth', 'torch.load(path)', 'were saved on CUDA'],
    ['cuda_legacy.pth', 'torch.load(path)', 'were saved on CUDA'],
    ['cuda.pkl', 'pickle.load(open(path, "rb"))', 'move the model to the CPU'],
    ['cuda.pth', 'net.load_state_dict(torch.load(path, map_location="cpu"))', ''],
    ['checkpoint.pth', 'net.load_state_dict(torch.load(path)["model_state_dict"])', ''],
    ['whole.pth', 'torch.load(path, weights_only=False).eval()', ''],
    ['double.pt', 'torch.jit.load(path).eval()', ''],
  ];
  let results: Verdicts;
  beforeAll(async () => {
    const imports = 'import pickle, torch\nnet = torch.nn.Linear(2, 1)';
    results = await verdicts(
      WITH_TORCH,
      imports,
      CASES.map(([file, expression]) => [expression, made(`torch/${file}`)]),
    );
  });

  test.each(numbered(CASES))('%s with %s', (_file, _expression, message, index) => {
    expect(results[index]).toEqual(verdictWith(message));
  });
});

describe('a pickle', () => {
  const FIT =
    'import joblib, pickle, sys, xgboost\nfrom sklearn.linear_model import Ridge\nridge = Ridge().fit([[0], [1]], [0, 1])';
  async function saved(...scripts: string[]) {
    const paths = scripts.map(() => join(folder(), 'saved.json'));
    const withPaths = scripts.map((script, index) => `path = ${JSON.stringify(paths[index])}\n${script}`);
    expect(await failuresOf(WITH_FORESTS, FIT, withPaths)).not.toContain(true);
    return paths.map((path) => readFileSync(path));
  }

  const CASES = [
    ['joblib.dump(ridge, path)', 'pickle.load(open(path, "rb")).predict([[1]])', 'which is a joblib file'],
    ['xgboost.train({}, xgboost.DMatrix([[0]], [0]), 1).save_model(path)', 'joblib.load(path)', "XGBoost's own format"],
    ['pickle.dump(ridge, open(path, "wb"))', 'xgboost.Booster().load_model(path)', 'which is a pickle'],
    ['open(path, "wb").write(pickle.dumps(ridge)[:-9])', 'joblib.load(path)', 'it is cut short'],
    ['class Step: pass\njoblib.dump([ridge, Step()], path, compress=3)', 'joblib.load(path)', "'Step' in __main__"],
    [
      'import types\nm = sys.modules["steps"] = types.ModuleType("steps")\nm.S = type("S", (), {"__module__": "steps"})\njoblib.dump([ridge, m.S()], path)',
      'joblib.load(path)',
      "'steps', whose classes are pickled in this",
    ],
    ['joblib.dump(ridge, path, compress=3)', 'joblib.load(path)', ''],
    ['pickle.dump([ridge, "acid\\nrock\\nqueen"], open(path, "wb"), 2)', 'joblib.load(path)', ''],
  ];
  let results: Verdicts;
  beforeAll(async () => {
    const files = await saved(...CASES.map(([save]) => save));
    results = await verdicts(
      WITH_FORESTS,
      'import joblib, pickle, xgboost',
      CASES.map(([, expression], index) => [expression, files[index]]),
    );
  });

  test.each(numbered(CASES))('from %j, with %s', (_save, _expression, message, index) => {
    expect(results[index]).toEqual(verdictWith(message));
  });

  test('with bytecode needs the Python that wrote it', async () => {
    const script = 'import pickle\ndef model_fn(d): return pickle.load(open(d + "/f.pkl", "rb"))';
    const root = folder({ 'code/inference.py': script, 'code/requirements.txt': 'cloudpickle' });
    const [pickle] = await saved('import cloudpickle\nopen(path, "wb").write(cloudpickle.dumps(lambda x: x))');
    writeFileSync(join(root, 'f.pkl'), pickle);
    const checkOn = (version: string) =>
      run(smserve('check', root, '--offline'), { env: { SMSERVE_PYTHON_VERSION: version } });
    expect(await checkOn('3.9')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/bytecode of Python 3.11.*the model gets 3.9/),
    });
    expect((await checkOn('3.11')).code).toBe(0);
  });
});

test.each<[string, () => Files, string]>([
  [
    "Triton's layout",
    () => ({ 'm/config.pbtxt': `backend: "pytorch"\n${X_TO_Y}`, 'm/1/model.pt': made('torch/state.pth') }),
    'this is not TorchScript, but a state dict',
  ],
  [
    'the default model_fn',
    () => ({ 'model.pth': made('torch/whole.pth') }),
    'this is not TorchScript, but a pickled object',
  ],
  ['a zip that is cut short', () => ({ 'model.pt': made('torch/double.pt').subarray(0, -40) }), 'it is cut short'],
  ['an ONNX name', () => ({ 'model.onnx': made('torch/double.pt') }), 'this is no ONNX model, but TorchScript'],
  [
    'a TorchServe manifest',
    () => ({
      'MAR-INF/MANIFEST.json': '{"model": {"handler": "image_classifier", "serializedFile": "s.pth"}}',
      's.pth': made('torch/state.pth'),
    }),
    '--model-file',
  ],
])('a wrong file in %s', (_title, files, message) => {
  expect(mistakes(files())).toEqual([expect.stringContaining(message)]);
});

describe('ONNX', () => {
  const [, ir, opset] = BUNDLED_RELEASE;
  async function stamped(irVersion: number, opsetVersion: number): Promise<Files> {
    const path = join(folder({ 'model.onnx': onnx('double') }), 'model.onnx');
    const edit = `m.ir_version = ${irVersion}; m.opset_import[0].version = ${opsetVersion}`;
    await output([
      PYTHON,
      '-c',
      `import onnx, sys; m = onnx.load(sys.argv[1]); ${edit}; onnx.save(m, sys.argv[1])`,
      path,
    ]);
    return { 'model.onnx': readFileSync(path) };
  }

  test("the limits are the bundled ONNX Runtime's own", async () => {
    const newest = await stamped(ir, opset);
    expect(mistakes(newest)).toEqual([]);
    await serve(newest);
    for (const files of [await stamped(ir + 1, opset), await stamped(ir, opset + 1)]) {
      expect(mistakes(files)).toEqual([expect.stringContaining('error ONNX_VERSION')]);
      expect(await startFailure(files)).toMatch(/IR version|opset/);
    }
  });

  test('an earlier Triton reads less', async () => {
    const on = async (version: string) =>
      mistakes(await stamped(10, 17), { container: { kind: 'triton', version, isMultiModel: false } });
    expect([await on('23.12'), await on('24.05')]).toEqual([
      [expect.stringContaining('Triton 23.12 reads up to 9')],
      [],
    ]);
  });

  test.each<[string, Files]>([
    ['at the top', { 'resnet.onnx': onnx('double'), 'README.md': 'x' }],
    ['in a wrapper', under('export/onnx', { 'Best.ONNX': onnx('double') })],
    ['in a version folder', { 'm/2/net.onnx': onnx('double') }],
    ['beside a config', { 'm/config.pbtxt': X_TO_Y, 'm/1/net.onnx': onnx('double') }],
  ])('a lone file of any name is served %s', async (_title, files) => {
    expect(mistakes(files)).toEqual([]);
    expect((await (await serve(files)).invoke(row(1, 2))).outputs).toEqual({ y: [2, 4] });
  });
});

test.each(['double,triple', 'double, triple', '["double", "triple"]'])(
  'a parameter lists the models that are called: %s',
  (list) => {
    const front = pythonModel(
      'front',
      `${callFromPython('self.args["model_name"]')}\nreturn reply`,
      X_TO_Y + parameter('models', list),
    );
    expect(mistakes({ ...front, ...onnxModel('double', 'double'), ...onnxModel('triple', 'triple') })).toEqual([]);
  },
);

describe('a packed environment', () => {
  async function packedWith(files: Files): Promise<Files> {
    const path = join(folder(), 'env.tar.gz');
    await output(['tar', 'czf', path, '.'], { cwd: folder(files) });
    const config = X_TO_Y + parameter('EXECUTION_ENV_PATH', '$$TRITON_MODEL_DIRECTORY/env.tar.gz');
    return { ...pythonModel('m', 'return x', config), 'm/env.tar.gz': readFileSync(path) };
  }
  const elf = (machine: number) => Buffer.from([0x7f, ...Buffer.from('ELF'), ...new Array(14).fill(0), machine, 0]);

  test.each<[Files, string]>([
    [{ 'bin/python3.10': Buffer.from('cffaedfe0c000001', 'hex') }, 'macOS'],
    [{ 'conda-meta/python.json': '{"subdir": "osx-arm64"}' }, 'macOS'],
    [{ 'python.exe': 'MZ' }, 'Windows'],
    [{ 'lib/libz.so.1': elf(183) }, 'Linux on another processor'],
  ])('from another platform: %#', async (files, platform) => {
    expect(mistakes(await packedWith(files))).toEqual([expect.stringContaining(`was built for ${platform}, and`)]);
  });

  test("may have helpers for other platforms, but in Triton only the stub's Python", async () => {
    const files = await packedWith({ 'lib/python3.9/site-packages/pip/t64.exe': 'MZ', 'bin/python3.9': elf(62) });
    expect(mistakes(files)).toEqual([]);
    expect(mistakes(files, { container: { kind: 'triton', version: '24.05', isMultiModel: false } })).toEqual([
      expect.stringContaining('has Python 3.9, and Triton 24.05 runs only 3.10'),
    ]);
  });
});

test('a tar that is cut short is refused wherever the cut is', async () => {
  const path = join(folder(), 'model.tar');
  await output(['tar', 'cf', path, '-b', '1', 'a', 'b'], { cwd: folder({ a: 'x'.repeat(600), b: 'y' }) });
  const whole = readFileSync(path);
  for (const length of [512, 700, 1536, 1600, 2048, 2560]) {
    writeFileSync(path, whole.subarray(0, length));
    await expect(openModel(path)).rejects.toThrow('it is cut short');
  }
});

test('check --run shows the request that it made from a script, and the response', async () => {
  const script = 'import json\ndef model_fn(d): return str.upper\ndef input_fn(b, t): return json.loads(b)["text"]';
  const { stdout } = await run(smserve('check', folder({ 'code/inference.py': script }), '--run'));
  expect(stdout).toContain(
    'Made-up request (application/json): {"text":"a red fox"}\n  Response 200 (application/json): "A RED FOX"',
  );
  const tensors = folder(
    onnxModel('m', 'double', declare('input', 'x', 'FP32', '1, 2') + declare('output', 'y', 'FP32', '1, 2')),
  );
  const { run: exchange } = JSON.parse(await output(smserve('check', tensors, '--run', '--json')));
  expect(JSON.parse(exchange.response.body).outputs[0].data).toEqual([0, 0]);
});
