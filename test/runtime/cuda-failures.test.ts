// Nothing here runs on a GPU: the errors are imitated in the frameworks' words, and the driver is a stand-in.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { isFatalToCuda, isGpuOutOfMemory } from '../../runtime/workers/gpu-failures';
import { folder } from '../support/files';
import { callFromPython, ONE_WORKER, pythonModel, streamingModel, X_TO_Y } from '../support/models';
import { isRunning, output } from '../support/processes';
import { answering } from '../support/python-index';
import { forModel, row, serve } from '../support/server';

const ALONE = X_TO_Y + ONE_WORKER;
const ASSERT = 'CUDA error: device-side assert triggered';

/** Like CUDA after a fatal error, this model fails on every request once it has seen a negative number. */
const POISONED = `
self.is_dead = getattr(self, "is_dead", False) or x[0, 0] < 0
if self.is_dead: raise RuntimeError("${ASSERT}")`;

describe('a worker whose CUDA is dead', () => {
  test('fails that request alone, and is replaced', async () => {
    const server = await serve(pythonModel('m', `${POISONED}\nreturn x`, ALONE));
    const [fatal, ...queued] = await Promise.all([-1, 1, 2, 3].map((value) => server.invoke(row(value))));
    expect(fatal.failure).toMatch(
      /^500 WORKER_DIED: .*can no longer use CUDA, and is being replaced: .*device-side assert/,
    );
    expect(queued.map(({ outputs }) => outputs.y[0])).toEqual([1, 2, 3]);
    expect([await server.ping(), server.loaded('m').pids.filter(isRunning)]).toEqual([200, []]);
  });

  test('is replaced however often a caller retries, and the endpoint stays in service', async () => {
    const server = await serve(pythonModel('m', `${POISONED}\nreturn x`, ALONE));
    for (let retry = 0; retry < 7; retry++)
      expect([(await server.invoke(row(-1))).json.code, await server.ping()]).toEqual(['WORKER_DIED', 200]);
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [1] });
  });

  test("is not inferred from an error that quotes the caller's own input", async () => {
    const server = await serve(answering('float(body)'), { SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
    expect((await server.invoke(ASSERT, { 'content-type': 'text/csv' })).failure).toMatch(
      /^500 MODEL_FAILED: .*device-side assert/,
    );
    expect(server.stdout).not.toContain('WORKER_DIED');
  });

  test('is replaced in a script, and in a model that streams', async () => {
    const failOnce = `def once(body):\n    once.dead = getattr(once, "dead", False) or body == "bad"\n    if once.dead: raise RuntimeError("${ASSERT}")\n    return 1`;
    const script = await serve(answering('once(body)', failOnce), { SAGEMAKER_MODEL_SERVER_WORKERS: '1' });
    const send = (text: string) => script.invoke(text, { 'content-type': 'text/csv' });
    expect([(await send('bad')).json.code, (await send('good')).json]).toEqual(['WORKER_DIED', [1]]);

    const body = `${POISONED}\nsend(x)`;
    const stream = await serve(streamingModel('m', body, ALONE));
    const generate = (x: number) => stream.request('POST', '/v2/models/m/generate_stream', { x });
    expect((await generate(-1)).text).toContain('can no longer use CUDA');
    expect((await generate(5)).events).toMatchObject([{ y: 5 }]);
  });

  test('does not kill the model that called it', async () => {
    const server = await serve({
      ...pythonModel('caller', `${callFromPython('"m"')}\nreturn reply`, ALONE),
      ...pythonModel('m', `${POISONED}\nreturn x`, ALONE),
    });
    expect((await server.invoke(row(-1), forModel('caller'))).failure).toContain('device-side assert');
    expect((await server.invoke(row(1), forModel('caller'))).outputs).toEqual({ y: [1] });
    expect(server.loaded('caller').pids.filter(isRunning)).toHaveLength(1);
  });
});

describe.runIf(process.platform === 'linux')('where the CUDA driver is loaded, its status takes precedence', () => {
  const cwd = folder({ 'driver.c': 'int status; int cuStreamQuery(void *stream) { return status; }' });
  const load = `import ctypes; self.status = ctypes.c_int.in_dll(ctypes.CDLL("${join(cwd, 'libcuda.so.1')}"), "status")`;
  beforeAll(async () => {
    await output(['cc', '-shared', '-fPIC', '-Wl,-soname,libcuda.so.1', 'driver.c', '-o', 'libcuda.so.1'], { cwd });
  });

  test('over a model that hides the error and succeeds', async () => {
    const server = await serve(pythonModel('m', 'if x[0, 0] < 0: self.status.value = 700\nreturn x', ALONE, load));
    expect((await server.invoke(row(-1))).failure).toMatch(/^500 WORKER_DIED: .*CUDA_ERROR_ILLEGAL_ADDRESS/);
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [1] });
  });

  test("over an error that only quotes a caller's text", async () => {
    const server = await serve(pythonModel('m', `raise ValueError("no such label: ${ASSERT}")`, ALONE, load));
    expect((await server.invoke(row(1))).json.code).toBe('MODEL_FAILED');
    expect(server.loaded('m').pids.filter(isRunning)).toHaveLength(1);
  });
});

test.each([
  ['torch', 'OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB', 'memory'],
  ['torch', 'AcceleratorError: CUDA error: out of memory', 'memory'],
  ['cuBLAS', 'RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`', 'memory'],
  ['cuDNN', 'cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED', 'memory'],
  ['TensorFlow', 'OOM when allocating tensor with shape[9,9] and type float on /job:localhost/device:GPU:0', 'memory'],
  ['TensorFlow', 'InternalError: Failed copying input tensor: Dst tensor is not initialized.', 'memory'],
  ['XLA', 'RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1024 bytes', 'memory'],
  ['ONNX Runtime', 'Failed to allocate memory for requested buffer of size 1024', 'memory'],
  ['ONNX Runtime', 'CUDA failure 2: out of memory ; GPU=0', 'memory'],
  ['TensorRT', 'MemoryError: the GPU is out of memory', 'memory'],
  ['TensorRT', 'Error Code 2: OutOfMemory (Requested size was 1024 bytes.)', 'memory'],
  ['DALI', "Can't allocate 1024 bytes on device 0.", 'memory'],
  ['CuPy', 'OutOfMemoryError: Out of memory allocating 1,024 bytes', 'memory'],
  ['torch', 'RuntimeError: CUDA error: an illegal memory access was encountered', 'fatal'],
  ['TensorFlow', 'InternalError: CUDA_ERROR_ILLEGAL_ADDRESS', 'fatal'],
  ['ONNX Runtime', 'CUDA failure 719: unspecified launch failure ; GPU=0', 'fatal'],
  ['CuPy', 'CUDARuntimeError: cudaErrorMisalignedAddress: misaligned address', 'fatal'],
  ['torch', "RuntimeError: DefaultCPUAllocator: can't allocate memory", 'neither'],
  ['torch', 'RuntimeError: CUDA error: invalid argument', 'neither'],
  ['torch', 'IndexError: index out of range in self', 'neither'],
])('what %s means by "%s"', (_library, text, meaning) => {
  expect([isGpuOutOfMemory(text), isFatalToCuda(text)]).toEqual([meaning === 'memory', meaning === 'fatal']);
});

test("torch's own compiler is off unless the user turns it on, since the image has no C compiler", async () => {
  const model = pythonModel('m', 'return x * int(os.environ["TORCH_DISABLE_NATIVE_JIT"])', ALONE);
  const setting = async (env = {}) => (await (await serve(model, env)).invoke(row(1))).outputs.y[0];
  expect([await setting(), await setting({ TORCH_DISABLE_NATIVE_JIT: '0' })]).toEqual([1, 0]);
});
