import { readdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { folder } from '../support/files';
import { callFromPython, declare, pythonModel, pythonSource, X_TO_Y } from '../support/models';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

const TEXT = declare('input', 'x', 'STRING') + declare('output', 'y', 'STRING');
const RAISE_ON_ERROR =
  'if reply.has_error(): raise pb_utils.TritonModelException(reply.error().message())\nreturn reply';

let server: Server;
let root: string;
beforeAll(async () => {
  root = folder({
    ...pythonModel(
      'noisy',
      'print("one\\ntwo")\nos.write(1, b"\\x00\\xff\\n")\npb_utils.Logger.log_warn("a\\nb")\nx += 1\nreturn x',
    ),
    ...pythonModel('text', 'return np.array([x[0].decode().upper(), b"raw", 7], object)', TEXT),
    ...pythonModel('views', 'return np.arange(6, dtype=np.float32).reshape(2, 3).T[:1]'),
    ...pythonModel('empty', 'return x[:, :0]'),
    ...pythonModel(
      'imports',
      'import beside, above\nfrom . import beside as again\nreturn x * beside.N * above.N * again.N',
    ),
    'imports/1/beside.py': 'N = 2',
    'imports/above.py': 'N = 5',
    ...pythonModel('raises', 'raise ValueError("on purpose")'),
    ...pythonModel('listless', 'return pb_utils.InferenceResponse([pb_utils.Tensor("y", [1])])'),
    ...pythonModel('misnamed', 'return pb_utils.InferenceResponse([pb_utils.Tensor("Y", x)])'),
    ...pythonModel('lost', `${callFromPython('"nosiy"')}\n${RAISE_ON_ERROR}`),
    ...pythonModel('ping', `${callFromPython('"pong"')}\n${RAISE_ON_ERROR}`),
    ...pythonModel('pong', `${callFromPython('"ping"')}\n${RAISE_ON_ERROR}`),
    ...pythonModel(
      'threaded',
      `from concurrent.futures import ThreadPoolExecutor
def call(x):
    ${callFromPython('"imports"')}
    return reply.output_tensors()[0].as_numpy()
return np.concatenate(list(ThreadPoolExecutor(8).map(call, np.split(x, x.shape[1], axis=1))), axis=1)`,
    ),
  });
  server = await serve(root, { SMSERVE_DEFAULT_MODEL: 'noisy' });
});

const call = (model: string, body: object = row(1)) => server.invoke(body, forModel(model));

test('inputs are writable, and what a model prints becomes lines of the JSON log', async () => {
  expect((await call('noisy')).outputs).toEqual({ y: [2] });
  await server.waitFor(/"model":"noisy".*"stream":"stdout","msg":"two"/);
  expect(server.logs).toContainEqual(expect.objectContaining({ level: 'warn', model: 'noisy', msg: 'a\nb' }));
});

test('strings, views and empty arrays pass', async () => {
  expect((await call('text', { inputs: [input('x', 'BYTES', [1], ['é'])] })).outputs).toEqual({ y: ['É', 'raw', '7'] });
  expect((await call('views')).outputs).toEqual({ y: [0, 3] });
  expect((await call('empty')).json.outputs[0]).toMatchObject({ shape: [1, 0], data: [] });
});

test("imports work from both of the model's folders, which stay unchanged", async () => {
  expect((await call('imports')).outputs).toEqual({ y: [20] });
  expect(readdirSync(`${root}/imports/1`)).toEqual(['beside.py', 'model.py']);
});

test.each([
  ['raises', /^500 MODEL_FAILED: model 'raises': ValueError: on purpose \(model.py, line \d+\)$/],
  ['listless', /tensor 'y' needs a NumPy array, got list/],
  [
    'misnamed',
    /^500 OUTPUT_INVALID: model 'misnamed': it returned 'Y', which is not an output in its config; did you mean 'y'/,
  ],
  ['lost', /names 'nosiy', which is not in the archive; did you mean 'noisy'/],
  ['ping', /cycle: ping -> pong -> ping/],
])('the failure of %s is named', async (model, message) => {
  expect((await call(model)).failure).toMatch(message);
});

test('calls from several threads each get their own response', async () => {
  const values = Array.from({ length: 64 }, (_, index) => index);
  expect((await call('threaded', row(...values))).outputs.y).toEqual(values.map((value) => value * 20));
});

test.each([
  [
    pythonSource('m', 'import librosa'),
    "ModuleNotFoundError: No module named 'librosa' (model.py, line 4); list its package in a requirements.txt",
  ],
  [pythonSource('m', 'def broken(:'), 'SyntaxError'],
  [pythonSource('m', 'class Model: pass'), 'must define a class TritonPythonModel'],
  [
    pythonModel('m', 'return x', X_TO_Y, 'sys.exit("no weights")'),
    'exited with code 1; its last output was:\nno weights',
  ],
])('a model that cannot load says why: %#', async (model, message) => {
  expect(await startFailure(model)).toContain(message);
});
