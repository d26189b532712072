import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { folder, OLD_PYTHON, PYTHON_38, write } from '../support/files';
import {
  callFromPython,
  declare,
  meet,
  ONE_WORKER,
  parameter,
  pythonModel,
  pythonSource,
  X_TO_Y,
} from '../support/models';
import { output } from '../support/processes';
import { forModel, input, row, type Server, serve, startFailure } from '../support/server';

/** This model returns the `repr` of the expression that it is sent, or the error that the expression raises. */
const PROBE = pythonModel(
  'probe',
  `T, Request = pb_utils.Tensor, pb_utils.InferenceRequest
try: result = repr(eval(x[0].decode(), {**globals(), **locals()}))
except Exception as error: result = f"{type(error).__name__}: {error}"
return np.array([result])`,
  declare('input', 'x', 'STRING') + declare('output', 'y', 'STRING') + ONE_WORKER,
);
const evaluate = async (server: Server, expression: string) =>
  (await server.invoke({ inputs: [input('x', 'BYTES', [1], [expression])] }, forModel('probe'))).outputs.y[0];

describe.each([
  ['the current Python', undefined],
  ['Python 3.8 with NumPy 1', join(PYTHON_38, 'bin/python')],
])('on %s', (_title, python) => {
  describe.runIf(!python || existsSync(python))('pb_utils', () => {
    let server: Server;
    beforeAll(async () => {
      const meeting = folder();
      const meets = (own: string, other: string) => pythonModel(own, `${meet(meeting, own, other)}\nreturn x`);
      const fans = `
import asyncio
class TritonPythonModel:
    async def execute(self, requests):
        calls = [pb_utils.InferenceRequest(model_name=name, inputs=requests[0].inputs(), requested_output_names=["y"]).async_exec() for name in ("left", "right")]
        left, right = [reply.output_tensors()[0].as_numpy() for reply in await asyncio.gather(*calls)]
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", left + right)])]
`;
      const halves = declare('input', 'x', 'BF16') + declare('output', 'y', 'BF16');
      const models = {
        ...PROBE,
        ...meets('left', 'right'),
        ...meets('right', 'left'),
        ...pythonSource('fans', fans),
        ...pythonSource(
          'halves',
          'class TritonPythonModel:\n    def execute(self, requests):\n        return [pb_utils.InferenceResponse([pb_utils.Tensor.from_dlpack("y", r.inputs()[0].to_dlpack())]) for r in requests]',
          halves,
        ),
        ...pythonModel(
          'told',
          'return pb_utils.InferenceResponse([], parameters={"saw": request.parameters(), "id": request.request_id(), "timeout": request.timeout()})',
        ),
      };
      server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'probe', SMSERVE_PYTHON: python });
    });

    test.each([
      [
        '[T("a", np.zeros(1, t)).triton_dtype() for t in (bool, np.int64, np.float16, object, "S1", "U1")]',
        '[1, 9, 10, 13, 13, 13]',
      ],
      ['T("a", np.zeros((2, 3))).shape(), T("a", np.zeros(1)).is_cpu()', '([2, 3], True)'],
      [
        'pb_utils.triton_to_numpy_type(11).__name__, pb_utils.numpy_to_triton_type(np.uint8), pb_utils.triton_to_numpy_type(14)',
        "('float32', 2, None)",
      ],
      [
        'pb_utils.deserialize_bytes_tensor(pb_utils.serialize_byte_tensor(np.array([b"a\\0", "é"], object))).tolist()',
        "[b'a\\x00', b'\\xc3\\xa9']",
      ],
      ['pb_utils.using_decoupled_model_transaction_policy(json.loads(self.args["model_config"]))', 'False'],
      ['[np.shares_memory(a, T("a", a).as_numpy()) for a in (np.zeros(4), np.zeros(4)[::2])]', '[True, False]'],
      ['T.from_dlpack("b", T("a", np.frombuffer(b"ab", np.uint8))).as_numpy().tolist()', '[97, 98]'],
      ['self.args["model_instance_name"]', "'probe_0_0'"],
      ['np.from_dlpack(T("a", np.arange(3))).tolist()', '[0, 1, 2]'],
      ['T.from_dlpack("a", np.arange(6).reshape(2, 3).T.__dlpack__()).as_numpy().tolist()', '[[0, 3], [1, 4], [2, 5]]'],
      ['T.from_dlpack("b", T("a", np.array([True, False]))).as_numpy().tolist()', '[True, False]'],
      [
        'request.trace().get_context(), request.is_cancelled(), request.correlation_id(), request.flags()',
        '(None, False, 0, 0)',
      ],
      [
        'pb_utils.is_model_ready("told"), pb_utils.is_model_ready("told", "2"), pb_utils.is_model_ready("absent"), pb_utils.load_model("told")',
        '(True, False, False, None)',
      ],
      [
        'Request(request_id="r", model_name="told", inputs=[T("x", np.ones((1, 1), "f"))], requested_output_names=[], timeout=9, parameters={"k": 2**60}, trace=request.trace(), preferred_memory=pb_utils.PreferredMemory(pb_utils.TRITONSERVER_MEMORY_GPU, 0)).exec().parameters()',
        String.raw`'{"saw": "{\\"k\\": 1152921504606846976}", "id": "r", "timeout": 9}'`,
      ],
      [
        'Request(model_name="absent", inputs=[], requested_output_names=[]).exec().error().code() == pb_utils.TritonError.NOT_FOUND',
        'True',
      ],
    ])('%s', async (expression, expected) => {
      expect(await evaluate(server, expression)).toBe(expected);
    });

    test.each([
      ['T("", np.zeros(1))', 'a tensor needs a name'],
      ['T("a", np.zeros(1, complex))', 'the dtype complex128'],
      ['request.inputs()[0].to_dlpack()', 'holds strings'],
      ['T.from_dlpack("a", [1])', 'needs an unused capsule'],
      [
        'Request(model_name="told", inputs=[None], requested_output_names=[])',
        'inputs must be a list of pb_utils.Tensor',
      ],
      ['Request(model_name="told", inputs=[], requested_output_names=[]).async_exec()', 'needs a running event loop'],
      ['request.get_response_sender().send()', 'send() needs a response'],
      ['request.get_response_sender().send(flags=1)', 'must send exactly one response'],
      ['pb_utils.unload_model("told")', 'unload_model() is not supported'],
      ['pb_utils.load_model("told", config="{}")', 'load_model() with a config or files is not supported'],
      ['pb_utils.MetricFamily("c", "", pb_utils.MetricFamily.COUNTER).Metric().set(1)', 'a counter cannot set a value'],
    ])('fails on %s', async (expression, message) => {
      expect(await evaluate(server, expression)).toMatch(/^TritonModelException: /);
      expect(await evaluate(server, expression)).toContain(message);
    });

    test('async_exec has several calls in flight', async () => {
      expect((await server.invoke(row(2), forModel('fans'))).outputs).toEqual({ y: [4] });
    });

    test('BF16 passes through DLPack', async () => {
      const bits = Buffer.from([0x80, 0x3f, 0x00, 0xc0]);
      const reply = await server.invoke(bits, {
        'content-type': 'application/vnd.sagemaker-triton.binary+json;json-header-size=0',
        ...forModel('halves'),
      });
      expect([reply.text.includes('"BF16"'), reply.bytes.subarray(-4)]).toEqual([true, bits]);
    });
  });
});

test.runIf(existsSync(OLD_PYTHON))('on Python 3.7, tensors work and DLPack names the NumPy that it needs', async () => {
  const server = await serve(PROBE, { SMSERVE_PYTHON: join(OLD_PYTHON, 'bin/python') });
  expect(await evaluate(server, 'T("a", np.zeros((2, 3))).shape()')).toBe('[2, 3]');
  expect(await evaluate(server, 'T("a", np.zeros(1)).to_dlpack()')).toContain('DLPack needs NumPy 1.23');
});

test("a model's metrics are shared by its workers, and appear at /metrics", async () => {
  const initialize = `F = pb_utils.MetricFamily
self.loads = F("loads_total", "Workers loaded", F.COUNTER).Metric(labels={"model": 'a"b'})
self.loads.increment(1)
self.sizes = F("size", "Sizes", F.HISTOGRAM).Metric(buckets=[1, 5])`;
  const server = await serve(
    pythonModel(
      'm',
      'self.sizes.observe(x.item())\nreturn x * self.loads.value()',
      `${X_TO_Y} instance_group { count: 2 }`,
      initialize,
    ),
  );
  expect((await server.invoke(row(3))).outputs).toEqual({ y: [6] });
  const { text } = await server.request('GET', '/metrics');
  expect(text.slice(text.indexOf('# HELP loads_total')).split('\n')).toEqual([
    '# HELP loads_total Workers loaded',
    '# TYPE loads_total counter',
    'loads_total{model="a\\"b"} 2',
    '# HELP size Sizes',
    '# TYPE size histogram',
    'size_bucket{le="1"} 0',
    'size_bucket{le="5"} 1',
    'size_bucket{le="+Inf"} 1',
    'size_sum 3',
    'size_count 1',
    '',
  ]);
});

test("a model's own is_ready decides /ping", async () => {
  const gate = folder();
  const source = `class TritonPythonModel:\n    def execute(self, requests): pass\n    async def is_ready(self): return os.path.exists(${JSON.stringify(join(gate, 'open'))})`;
  const server = await serve(pythonSource('m', source));
  expect((await server.request('GET', '/ping')).failure).toContain('is_ready() does not return True');
  write(gate, { open: '' });
  await expect.poll(async () => (await server.request('GET', '/ping')).status).toBe(200);
});

test('a model may call itself for as long as it has workers, and another version of itself', async () => {
  const recursive = `if x == 0: return x\nx = x - 1\n${callFromPython('"deep"')}\nreturn reply`;
  const newer = pythonModel(
    'versioned',
    `${callFromPython('"versioned", model_version=1')}\nreturn reply`,
    `${X_TO_Y} ${ONE_WORKER} version_policy { all {} }`,
  );
  const models = {
    ...pythonModel('deep', recursive, `${X_TO_Y} instance_group { count: 3 }`),
    ...newer,
    'versioned/2/model.py': newer['versioned/1/model.py'],
    'versioned/1/model.py': pythonModel('m', 'return x + 1')['m/1/model.py'],
  };
  const server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'deep' });
  expect((await server.invoke(row(2))).outputs).toEqual({ y: [0] });
  expect((await server.invoke(row(3))).failure).toContain('cycle: deep -> deep');
  expect((await server.invoke(row(1), forModel('versioned'))).outputs).toEqual({ y: [2] });
});

test('a client that disconnects cancels its request, and the call that this made', async () => {
  const waits = 'print("waiting")\nwhile not request.is_cancelled(): time.sleep(0.01)\nprint("cancelled")\nreturn x';
  const server = await serve({
    ...pythonModel('outer', `${callFromPython('"inner"')}\nreturn reply`),
    ...pythonModel('inner', waits),
  });
  const leaving = new AbortController();
  const request = fetch(`${server.url}/invocations`, {
    method: 'POST',
    body: JSON.stringify(row(1)),
    signal: leaving.signal,
  });
  await server.waitFor(/waiting/);
  leaving.abort();
  await expect(request).rejects.toThrow();
  await expect.poll(() => server.stdout).toContain('"msg":"cancelled"');
});

test('two requests that each hold one model of a cycle fail, and do not wait for each other', async () => {
  const meeting = folder();
  const half = (own: string, other: string) =>
    pythonModel(
      own,
      `${meet(meeting, own, other)}\n${callFromPython(`"${other}"`)}\nreturn reply`,
      X_TO_Y + ONE_WORKER,
    );
  const server = await serve({ ...half('a', 'b'), ...half('b', 'a') }, { SMSERVE_DEFAULT_MODEL: 'a' });
  for (const reply of await Promise.all(['a', 'b'].map((name) => server.invoke(row(1), forModel(name))))) {
    expect(reply.failure).toMatch(/cycle: (a -> b -> a|b -> a -> b)/);
  }
});

describe('EXECUTION_ENV_PATH', () => {
  const withEnvironment = (path: string) => ({
    ...PROBE,
    'probe/config.pbtxt': PROBE['probe/config.pbtxt'] + parameter('EXECUTION_ENV_PATH', path),
  });

  test.runIf(existsSync(OLD_PYTHON))('a packed conda environment runs the model on its own Python', async () => {
    const root = folder(withEnvironment('$$TRITON_MODEL_DIRECTORY/env.tar'));
    await output(['tar', '-cf', join(root, 'probe/env.tar'), '-C', OLD_PYTHON, '.']);
    const cache = folder();
    const server = await serve(root, { SMSERVE_CACHE_DIR: cache });
    expect(await evaluate(server, `sys.version_info[:2], np.__file__.startswith(${JSON.stringify(cache)})`)).toBe(
      '((3, 7), True)',
    );
  });

  test('a folder is used as it is', async () => {
    const environment = join(process.env.PATH.split(':')[0], '..');
    expect(
      await evaluate(
        await serve(withEnvironment(environment), { SMSERVE_PYTHON: 'python0' }),
        'os.environ["CONDA_PREFIX"] == sys.prefix',
      ),
    ).toBe('True');
  });

  test('a wrong path is named', async () => {
    expect(await startFailure(withEnvironment('$$TRITON_MODEL_DIRECTORY/absent.tar.gz'))).toContain(
      "absent.tar.gz', which is not in the archive",
    );
    expect(await startFailure(withEnvironment('$$TRITON_MODEL_DIRECTORY/1'))).toContain('which has no bin/python');
  });
});
