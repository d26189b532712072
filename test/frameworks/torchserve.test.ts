// .mar files as torch-model-archiver writes them, and handlers on the real `ts` package.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, ROOT, under } from '../support/files';
import { directly, made, PHOTO, typed, WITH_TORCH } from '../support/frameworks';
import { forModel, Server, serve, startFailure } from '../support/server';

const ONE = { TS_DEFAULT_WORKERS_PER_MODEL: '1' };

function archive(handler: string, code: string, more: object = {}) {
  const manifest = JSON.stringify({ model: { modelName: 'mine', handler, ...more } });
  return { 'MAR-INF/MANIFEST.json': manifest, [`${handler.split(/[.:]/)[0]}.py`]: code };
}

test("a BaseHandler runs an eager model, in the batches and workers of the archive's YAML", async () => {
  const server = await serve(join(ROOT, '.cache/models/torch/rows.mar'), {
    ...WITH_TORCH,
    TS_DEFAULT_WORKERS_PER_MODEL: '2',
  });
  expect(server.loaded('model')).toMatchObject({ backend: 'torchserve', workers: 1 });
  const send = (...rows: unknown[]) => Promise.all(rows.map((row) => server.invoke(row)));
  expect((await send([1, 1], [0, 0], [2, 0])).map(({ json }) => json)).toEqual(
    [6, 1, 5].map((y) => ({ y: [y], batch: 3, unit: 'cm' })),
  );

  const [good, chosen, broken] = await send([1, 1], [], 'not JSON');
  expect(good.json.y).toEqual([6]);
  expect(chosen.failure).toBe('422 MODEL_REJECTED_INPUT: an empty row');
  expect(broken.failure).toMatch(/^500 .*JSONDecodeError.*\(rows.py, line 7\)/);
  expect((await server.request('GET', '/metrics')).text).toMatch(/^HandlerTime(\{\})? [\d.]+$/m);
});

test('the built-in image_classifier answers from a model store as its model does directly', async () => {
  const store = {
    'model_store/colours.mar': made('torch/colours.mar'),
    'model_store/rows.mar': made('torch/rows.mar'),
  };
  const server = await serve(store, { ...WITH_TORCH, ...ONE, SMSERVE_DEFAULT_MODEL: 'colours' });
  const expected = await directly(
    WITH_TORCH,
    `import sys, torch, PIL.Image
from ts.torch_handler.image_classifier import ImageClassifier
image = ImageClassifier.image_processing(PIL.Image.open(sys.argv[1]))
print(torch.jit.load(sys.argv[2])(image[None]).softmax(1)[0].tolist())`,
    PHOTO,
    join(ROOT, '.cache/models/torch/colours.pt'),
  );
  const scores = (await server.invoke(readFileSync(PHOTO), typed('image/jpeg'))).json;
  expect([scores.red, scores.green, scores.blue]).toEqual(
    expected.slice(0, 3).map((score) => expect.closeTo(score, 5)),
  );
  expect((await server.invoke([0, 1], forModel('rows'))).json.y).toEqual([4]);
});

test("the archiver's tgz format is the same model", async () => {
  const server = await serve(join(ROOT, '.cache/models/torch/colours.tar.gz'), { ...WITH_TORCH, ...ONE });
  expect(Object.keys((await server.invoke(readFileSync(PHOTO))).json)[0]).toBe('0');
});

const ECHO = `
calls = []
def answer(data, context):
    calls.append(data and len(data))
    if data is None: return
    context.set_response_status(201, "made", 0)
    fields = {name: repr(value) for name, value in data[0].items()}
    return [[fields, calls[0], context.model_name, context.get_request_header(0, "content-type")]]
`;

test('a function is called once with None, and gets a body as bytes and a form by its fields', async () => {
  const server = await serve(archive('echo:answer', ECHO), ONE);
  const reply = await server.invoke({ a: 1 }, typed('application/json'));
  expect([reply.status, reply.json]).toEqual([
    201,
    [{ body: `bytearray(b'{"a":1}')` }, null, 'mine', 'application/json'],
  ]);
  const form = '--b\r\nContent-Disposition: form-data; name="data"\r\n\r\n\0\r\n\xff\r\n--b--\r\n';
  const multipart = await server.invoke(Buffer.from(form, 'latin1'), typed('multipart/form-data; boundary=b'));
  expect(multipart.json[0]).toEqual({ data: "bytearray(b'\\x00\\r\\n\\xff')" });
  expect((await server.invoke('data=a+b', typed('application/x-www-form-urlencoded'))).json[0]).toEqual({
    data: "bytearray(b'a b')",
  });
});

test('TS_DECODE_INPUT_REQUEST parses JSON first, and a handler that needs it is told so', async () => {
  const files = archive('h.py', 'class H:\n    def handle(self, data, context): return [str(data[0]["body"]["a"])]');
  const send = async (variables: object) =>
    (await serve(files, { ...ONE, ...variables })).invoke({ a: 1 }, typed('application/json'));
  expect((await send({ TS_DECODE_INPUT_REQUEST: 'true' })).text).toBe('1');
  expect((await send({})).failure).toContain('needs TS_DECODE_INPUT_REQUEST=true');
});

test("responseTimeout in the YAML is the model's own limit", async () => {
  const code = 'import time\ndef handle(data, context): data and time.sleep(600)';
  const files = { ...archive('h.py', code, { configFile: 'c.yaml' }), 'c.yaml': 'responseTimeout: 1' };
  const server = await serve(files, { ...WITH_TORCH, ...ONE, SMSERVE_TIMEOUT_SECONDS: '600' });
  expect((await server.invoke('x')).failure).toMatch(/^504 TIMEOUT/);
});

test("on a multi-model endpoint a .mar is unpacked aside, and a handler's 404 does not mean unloaded", async () => {
  const missing = 'def handle(data, context):\n    context.set_response_status(404)\n    return ["no such user"]';
  const root = folder({ 'a/model.mar': made('torch/rows.mar'), ...under('b', archive('h.py', missing)) });
  const server = await new Server(root, { args: ['--multi-model', '--port', '0'], env: WITH_TORCH }).until('ready');
  for (const name of ['a', 'b']) await server.request('POST', '/models', { model_name: name, url: join(root, name) });
  expect((await server.request('POST', '/models/a/invoke', [1, 0])).json.y).toEqual([3]);
  expect(await server.request('POST', '/models/b/invoke', 'x')).toMatchObject({ status: 400, text: 'no such user' });
});

test.each([
  [
    { 'MAR-INF/MANIFEST.json': '{"model": {"handler": "gone.py"}}' },
    "has the handler 'gone.py', but the archive holds",
  ],
  [archive('h.py', 'class A: pass'), "one class with a handle method, but its classes are ['A']"],
  [{ ...archive('h.py', '', { configFile: 'c.yaml' }), 'c.yaml': 'batchSize: many' }, "c.yaml: batchSize is 'many'"],
  [{ 'model.mar': made('torch/rows.mar').subarray(0, 200) }, 'cannot unpack model.mar: it is cut short'],
])('a start that cannot work says why: %#', async (files, message) => {
  expect(await startFailure(files)).toContain(message);
});
