import { chmodSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../core/config/parse';
import { place } from '../../core/serving/placement';
import { folder, write } from '../support/files';
import { chain, declare, ONE_WORKER, onnxModel, parameter, pythonModel, waitForFile, X_TO_Y } from '../support/models';
import { forModel, row, serve, startFailure } from '../support/server';

/** Makes the CPU budget this many workers, on any machine. */
const budgetOf = (workers: number) => ({ SMSERVE_WORKERS_PER_VCPU: String(workers / availableParallelism()) });

describe('placement', () => {
  const placed = (backend: string, config: string, { vcpus = 8, gpus = 0, megabytes = 1, cpuBudget = 8 } = {}) => {
    const model = { backend, config: parseConfig(config, '') };
    const { devices, extraWorkers, threads } = place({
      model,
      sizeBytes: megabytes * 2 ** 20,
      machine: { vcpus, gpus, memoryBytes: 0 },
      cpuBudget,
      cpuOnly: false,
    });
    return `${devices.map(({ kind, index }) => kind + index).join(' ')} +${extraWorkers} x${threads}`;
  };

  test.each([
    ['python', '', {}, 'CPU0 +7 x1'],
    ['python', '', { cpuBudget: 2 }, 'CPU0 +1 x4'],
    ['python', 'instance_group { count: 2 kind: KIND_CPU }', { gpus: 1 }, 'CPU0 CPU0 +0 x4'],
    ['python', 'instance_group { kind: KIND_MODEL }', { gpus: 2 }, 'MODEL0 +0 x8'],
    ['onnxruntime', '', { megabytes: 90 }, 'CPU0 +0 x8'],
    ['onnxruntime', '', { megabytes: 90, vcpus: 48, cpuBudget: 48 }, 'CPU0 +2 x16'],
    ['onnxruntime', '', { gpus: 4 }, 'GPU0 GPU1 GPU2 GPU3 +0 x2'],
    ['onnxruntime', 'instance_group { count: 2 kind: KIND_GPU gpus: [1] }', { gpus: 4 }, 'GPU1 GPU1 +0 x4'],
    ['smserve_image', '', { gpus: 1 }, 'CPU0 +7 x1'],
  ])('%s with %j on %j', (backend, config, machine, expected) => {
    expect(placed(backend, config, machine)).toBe(expected);
  });

  test('fails on a count that no machine could hold', () => {
    expect(() => placed('python', 'instance_group { count: 100000 }')).toThrow('has a count of 100000');
  });

  test('fails on a GPU that the machine lacks', () => {
    expect(() => placed('python', 'instance_group { gpus: [1] }', { gpus: 1 })).toThrow(
      'lists GPU 1, but this machine has 1 GPU',
    );
  });
});

describe('worker counts', () => {
  test('a single model takes the whole budget at start, and every worker gets requests', async () => {
    const gate = folder();
    const body = `print("worker", os.getpid())\n${waitForFile(join(gate, 'open'))}\nreturn x`;
    const server = await serve(pythonModel('m', body), budgetOf(3));
    expect(server.loaded('m').workers).toBe(3);
    const replies = [1, 2, 3].map((value) => server.invoke(row(value)));
    await expect.poll(() => new Set(server.stdout.match(/worker \d+/g)).size).toBe(3);
    write(gate, { open: '' });
    expect((await Promise.all(replies)).map((reply) => reply.outputs.y[0])).toEqual([1, 2, 3]);
  });

  test('a count in the config wins, and memory limits the default count', async () => {
    expect(
      (await serve(pythonModel('m', 'return x', `${X_TO_Y} instance_group { count: 2 }`), budgetOf(4))).loaded('m')
        .workers,
    ).toBe(2);
    const heavy = pythonModel('m', 'return x', X_TO_Y, 'self.ballast = b"x" * (300 << 20)');
    expect((await serve(heavy, { ...budgetOf(4), SMSERVE_MEMORY_LIMIT_MB: '1100' })).loaded('m').workers).toBe(2);
  });

  test('a pipeline step starts with one worker and grows under load', async () => {
    const gate = folder();
    const slow = pythonModel('slow', `${waitForFile(join(gate, 'open'))}\nreturn x`);
    const server = await serve(
      { ...chain('e', ['double', 'slow']), ...onnxModel('double', 'double', X_TO_Y + ONE_WORKER), ...slow },
      budgetOf(2),
    );
    expect(server.loaded('slow')).toMatchObject({ workers: 1, mostWorkers: 2 });
    const replies = [1, 2, 3].map((value) => server.invoke(row(value)));
    await server.waitFor(/"model":"slow".*"workers":2,"msg":"added a worker/);
    write(gate, { open: '' });
    expect((await Promise.all(replies)).map((reply) => reply.outputs.y[0])).toEqual([2, 4, 6]);
  });

  test('a small ONNX model starts with one worker, even as the only model', async () => {
    const server = await serve(onnxModel('m', 'double'), budgetOf(3));
    expect(server.loaded('m')).toMatchObject({ workers: 1, mostWorkers: 3 });
  });

  test('a model in Node grows when its worker is busy', async () => {
    const config = `backend: "identity" ${declare('input', 'INPUT0')}${declare('output', 'OUTPUT0')}`;
    const files = { 'm/config.pbtxt': config + parameter('execute_delay_ms', '50') };
    const server = await serve(files, { ...budgetOf(2), SMSERVE_WORKERS_ON_DEMAND: 'true' });
    while (!server.stdout.includes('added a worker under load'))
      await Promise.all([1, 2, 3, 4, 5, 6].map((value) => server.invoke({ INPUT0: [value] })));
    expect((await server.invoke({ INPUT0: [7] })).json).toEqual({ OUTPUT0: [7] });
  });

  test('a model that mostly waits for the one it calls grows beyond the budget', async () => {
    const call = 'pb_utils.InferenceRequest(model_name="slow", inputs=[pb_utils.Tensor("x", x)]).exec()';
    const server = await serve(
      {
        ...pythonModel('caller', `return ${call}.output_tensors()[0].as_numpy()`),
        ...pythonModel('slow', 'time.sleep(0.05)\nreturn x * 2'),
      },
      budgetOf(1),
    );
    const grown = () => server.logs.filter(({ msg }) => msg === 'added a worker under load').map(({ model }) => model);
    while (grown().length < 2) {
      const replies = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map((value) => server.invoke(row(value))));
      expect(replies.map(({ outputs }) => outputs.y[0])).toEqual([2, 4, 6, 8, 10, 12, 14, 16]);
    }
    expect(new Set(grown())).toEqual(new Set(['caller']));
  });

  test('math libraries get their share of the cores, unless the user says otherwise', async () => {
    const model = pythonModel('m', 'return x * int(os.environ["OPENBLAS_NUM_THREADS"])');
    const threads = async (env: object) =>
      (await (await serve(model, { OMP_NUM_THREADS: undefined, ...env })).invoke(row(1))).outputs.y[0];
    expect(await threads(budgetOf(1))).toBe(availableParallelism());
    expect(await threads({ ...budgetOf(1), OMP_NUM_THREADS: '3' })).toBe(3);
  });
});

describe('devices', () => {
  const wantsGpu = onnxModel('m', 'double', 'instance_group { kind: KIND_GPU }');
  const NO_GPU = { CUDA_VISIBLE_DEVICES: '' };

  test('a model that asks for a GPU fails without one, or runs on the CPU and says so where that is allowed', async () => {
    expect(await startFailure(wantsGpu, NO_GPU)).toContain('asks for a GPU, and this machine has none');
    const server = await serve(wantsGpu, { ...NO_GPU, SMSERVE_GPU_FALLBACK: 'true' });
    expect(server.logs).toContainEqual(
      expect.objectContaining({ level: 'warn', msg: expect.stringContaining('runs on the CPU') }),
    );
    expect((await server.invoke(row(1), forModel('m'))).outputs).toEqual({ y: [2] });
  });

  // These check our own decisions when a GPU is listed. Nothing here runs on one.
  describe('when nvidia-smi lists a GPU', () => {
    const tools = folder({ 'nvidia-smi': '#!/bin/sh\necho "GPU 0: Listed (UUID: GPU-1)"\n' });
    chmodSync(join(tools, 'nvidia-smi'), 0o755);
    const LISTED = { PATH: tools + delimiter + process.env.PATH, CUDA_VISIBLE_DEVICES: undefined };

    test('an ONNX model asks for the CUDA provider, and never falls back silently', async () => {
      expect(await startFailure(onnxModel('m', 'double'), LISTED)).toMatch(
        /model 'm' failed to load: ONNX Runtime cannot use the GPU.*Cuda.*SMSERVE_GPU_FALLBACK/s,
      );
      const server = await serve(onnxModel('m', 'double'), { ...LISTED, SMSERVE_GPU_FALLBACK: 'true' });
      expect(server.stdout).toContain("cannot use this machine's GPU");
      expect(server.loaded('m').device).toBe('cpu');
    });

    test('Python that opens no GPU gets the CPU budget', async () => {
      const server = await serve(pythonModel('m', 'return x'), { ...LISTED, ...budgetOf(2) });
      expect(server.loaded('m')).toMatchObject({ device: 'cpu', workers: 2 });
    });
  });
});
