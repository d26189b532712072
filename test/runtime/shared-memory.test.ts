// Large tensors, which pass between processes through shared memory.
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { handOver, Lease } from '../../runtime/tensors/lease';
import { MIN_SHARED_BYTES, SharedMemory } from '../../runtime/tensors/shared-memory';
import { joinRows, type RawTensor, splitRows } from '../../runtime/tensors/tensor';
import {
  callFromPython,
  chain,
  ensemble,
  ONE_WORKER,
  onnxModel,
  pythonModel,
  stepModel,
  X_TO_Y,
} from '../support/models';
import { row, type Server, serve } from '../support/server';

const WIDTH = 150_000;
const range = (length: number) => Array.from({ length }, (_, index) => index);

/** `widen` makes 600 KB of its first value, or as many values as its second says. `narrow` gives the extremes and the count. */
const WIDEN = pythonModel(
  'widen',
  `if x[0, 0] == -1: os._exit(1)\nreturn np.full((1, int(x[0, 1]) if x.size > 1 else ${WIDTH}), x[0, 0], np.float32)`,
);
const NARROW = pythonModel(
  'narrow',
  'if x[0, 0] == -4: os._exit(1)\nreturn np.array([[x.min(), x.max(), x.size]], np.float32)',
);
const THROUGH_ONNX = {
  ...WIDEN,
  ...NARROW,
  ...onnxModel('double', 'double', `${X_TO_Y} dynamic_batching {}`),
  ...chain('all', ['widen', 'double', 'narrow']),
};

function sharedBytes({ child }: Server): number {
  const paths = readdirSync(`/proc/${child.pid}/fd`).map((name) => `/proc/${child.pid}/fd/${name}`);
  const file = paths.find((path) => /^\/dev\/shm\/smserve-.* \(deleted\)$/.test(linkOf(path)));
  return statSync(file).blocks * 512;
}

function linkOf(path: string): string {
  try {
    return readlinkSync(path);
  } catch {
    return '';
  }
}

const bytesReadBy = ({ child }: Server) =>
  Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${child.pid}/task/${child.pid}/io`, 'utf8'))[1]);

async function expectOwnAnswers(server: Server, count: number, widthOf = (_index: number) => WIDTH) {
  const replies = await Promise.all(range(count).map((index) => server.invoke(row(index, widthOf(index)))));
  expect(replies.map(({ outputs }) => outputs.y)).toEqual(range(count).map((at) => [2 * at, 2 * at, widthOf(at)]));
}

describe.runIf(process.platform === 'linux')('shared memory', () => {
  test('tensors keep their bytes while others are shared, cut, joined and released', () => {
    const memory = SharedMemory.open(2 ** 32, 2 ** 20);
    const step = fc.record({ rows: fc.integer({ min: 1, max: 4 }), release: fc.nat() });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 20 }), (steps) => {
        const held: { lease: Lease; tensor: RawTensor; bytes: Buffer }[] = [];
        for (const [index, { rows, release }] of steps.entries()) {
          const bytes = Buffer.concat(range(rows).map((at) => Buffer.alloc(MIN_SHARED_BYTES, 4 * index + at)));
          const [first, lease] = [new Lease(), new Lease()];
          const whole = first.share(memory, { name: 'x', datatype: 'UINT8', shape: [rows, MIN_SHARED_BYTES], bytes });
          const pieces = handOver(splitRows(whole, new Array(rows).fill(1)), lease);
          first.release();
          held.push({ lease, tensor: joinRows(pieces as [RawTensor]), bytes });
          if (release % 2) held.splice(release % held.length, 1)[0].lease.release();
        }
        for (const { lease, tensor, bytes } of held) {
          expect(tensor.bytes.equals(bytes)).toBe(true);
          lease.release();
        }
        const last = new Lease();
        expect(last.allocate(memory, 2 ** 20 - 4096)).toBeDefined();
        last.release();
      }),
      { seed: 19, numRuns: 50 },
    );
  });

  test('a tensor whose lease has ended can be neither read nor kept', () => {
    const [lease, bytes] = [new Lease(), Buffer.alloc(MIN_SHARED_BYTES)];
    const tensor = lease.share(SharedMemory.open(2 ** 32), {
      name: 'x',
      datatype: 'UINT8',
      shape: [bytes.length],
      bytes,
    });
    lease.release();
    expect(() => tensor.bytes).toThrow(/has ended/);
    expect(() => new Lease().keep([tensor])).toThrow(/has ended/);
  });

  test('between steps, a tensor does not pass through the front process, and each caller gets its own', async () => {
    const server = await serve(THROUGH_ONNX, { SMSERVE_MAX_WORKERS: '1' });
    await expectOwnAnswers(server, 1);
    const before = bytesReadBy(server);
    await expectOwnAnswers(server, 24);
    expect(bytesReadBy(server) - before).toBeLessThan(4 * WIDTH);
    await expectOwnAnswers(server, 24, (index) => [3, WIDTH, 3 * WIDTH, 9000][index % 4]);
  });

  test.each(['0', '2'])('with only %s MB of it, the other tensors travel inside their messages', async (megabytes) => {
    const server = await serve(THROUGH_ONNX, { SMSERVE_SHARED_MEMORY_MB: megabytes });
    await expectOwnAnswers(server, 24);
    expect(sharedBytes(server)).toBeLessThanOrEqual(Number(megabytes) * 2 ** 20);
  });

  test('workers that die leak none of it, and it is given back when it is idle', async () => {
    const server = await serve(THROUGH_ONNX, { SMSERVE_MAX_WORKERS: '1' });
    await expectOwnAnswers(server, 8);
    for (const fatal of [-1, -2]) {
      const [died] = await Promise.all([server.invoke(row(fatal)), expectOwnAnswers(server, 8)]);
      expect(died.failure).toMatch(/WORKER_DIED/);
    }
    expect(sharedBytes(server)).toBeGreaterThan(4 * WIDTH);
    await expect.poll(() => sharedBytes(server), { timeout: 30_000 }).toBe(0);
  });

  test("a user's code keeps its inputs, and may write to them without harm to another step", async () => {
    const keeper = `let first;
      export default { run({ inputs }) {
        const { data } = inputs.get('x');
        first ??= data;
        return { y: { datatype: 'FP32', shape: [1, 2], data: Float32Array.of(first[0], data[0]) } };
      } };`;
    const server = await serve({
      ...WIDEN,
      ...pythonModel('scribble', 'x[:] = -9\nreturn x[:, :1]'),
      ...stepModel('keeper', keeper, X_TO_Y + ONE_WORKER),
      ...ensemble(
        'all',
        [
          ['widen', { x: 'x' }, { y: 'wide' }],
          ['scribble', { x: 'wide' }, { y: 'z' }],
          ['keeper', { x: 'wide' }, { y: 'y' }],
        ],
        `${X_TO_Y} output { name: "z" data_type: TYPE_FP32 dims: -1 }`,
      ),
    });
    await server.invoke(row(5, 9000 * 16 + 1));
    for (const value of [6, 7, 8])
      expect((await server.invoke(row(value, 9000 * 16))).outputs).toEqual({ y: [5, value], z: [-9] });
  });

  test("a model's calls pass their tensors the same way, and those from other threads stay apart", async () => {
    const body = `def call(value):
    x = np.full((1, ${WIDTH}), value, np.float32)
    ${callFromPython('"double"')}
    return reply.output_tensors()[0].as_numpy()
if x[0, 1] < 0:
    from concurrent.futures import ThreadPoolExecutor
    others = ThreadPoolExecutor(4).map(call, x[0, 0] + np.arange(1, 9))
    results = [call(x[0, 0]), *others]
else:
    results = [call(x[0, 0] + step) for step in range(int(x[0, 1]))]
return np.array([[each.mean() for each in results]], np.float32)`;
    const server = await serve({
      ...pythonModel('caller', body, X_TO_Y + ONE_WORKER),
      ...onnxModel('double', 'double', X_TO_Y + ONE_WORKER),
    });
    const expectCalls = async (first: number, count: number) =>
      expect((await server.invoke(row(first, count))).outputs.y).toEqual(
        range(Math.abs(count)).map((at) => 2 * (first + at)),
      );
    await expectCalls(0, 1);
    const before = bytesReadBy(server);
    await Promise.all(range(8).map((index) => expectCalls(10 * index, 3)));
    expect(bytesReadBy(server) - before).toBeLessThan(4 * WIDTH);
    await expectCalls(5, -9);
    await expectCalls(5, 150);
    expect(sharedBytes(server)).toBeLessThan(100 * 4 * WIDTH);
  });

  test('the limit on a response holds for a model whose outputs have been shared', async () => {
    const server = await serve(THROUGH_ONNX, { SMSERVE_MAX_RESPONSE_MB: '1' });
    for (let round = 0; round < 2; round++) await expectOwnAnswers(server, 1, () => 2 ** 18);
    expect((await server.invoke(row(1, 2 ** 18 + 1))).failure).toMatch(/^500 RESPONSE_TOO_LARGE/);
  });
});
