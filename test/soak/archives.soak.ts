import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { App } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { MultiModelEndpoint } from '../../dist/lib';
import { emulate } from '../support/emulator';
import { folder, under } from '../support/files';
import { chain, ONE_WORKER, onnxModel, pipeline, pythonModel, X_TO_Y } from '../support/models';
import { row, serveMany } from '../support/server';
import { asset, stackWith } from '../support/stacks';
import { footprint, report, spread } from './tools';

/** This is long enough for the spare processes to start, and for the front process to collect its garbage. */
const SETTLE_MS = 3000;

test('1,000 loads and unloads leave nothing behind', async () => {
  const archives = {
    small: onnxModel('m', 'double'),
    python: pythonModel('m', 'return x * 2'),
    large: onnxModel('m', 'large'),
    pipeline: pipeline(),
    broken: {
      ...chain('e', ['good', 'bad']),
      ...onnxModel('good', 'double', X_TO_Y),
      ...pythonModel('bad', 'return x', X_TO_Y, '1 / 0'),
    },
  };
  const [kinds, temporary] = [Object.keys(archives), folder()];
  const root = folder(Object.assign({}, ...kinds.map((kind) => under(kind, archives[kind]))));
  const { server, load, unload, invoke } = await serveMany(root, { TMPDIR: temporary });
  // This model keeps the shared process alive, so that a leak in that process would show.
  await load('resident', 'small');

  const cycles = async (from: number, to: number) => {
    for (let cycle = from; cycle < to; cycle++) {
      const [name, kind] = [`archive-${cycle}`, kinds[cycle % kinds.length]];
      const statuses = [await load(name, kind), await invoke(name, row(1, 2, 3, 4, 5)), await unload(name)].map(
        ({ status }) => status,
      );
      expect(statuses).toEqual(kind === 'broken' ? [500, 404, 404] : [200, 200, 200]);
    }
    await sleep(SETTLE_MS);
    return { ...footprint(server), files: readdirSync(temporary, { recursive: true }).length };
  };
  // The first cycles add compiled code and room to the heap, which is no leak.
  const [early, late] = [await cycles(0, 250), await cycles(250, 1000)];
  report('1,000 cycles', { after250: early, after1000: late });
  expect({ ...late, megabytes: 0 }).toEqual({ ...early, megabytes: 0 });
  expect(late.megabytes).toBeLessThan(early.megabytes * 1.1);
});

test('500 small ONNX models are loaded at once', async () => {
  const kindOf = (index: number) => `m${index}`;
  const files = Array.from({ length: 500 }, (_, index) =>
    under(kindOf(index), onnxModel('m', index % 2 ? 'triple' : 'double')),
  );
  const { server, load, invoke } = await serveMany(folder(Object.assign({}, ...files)));
  await spread(500, 16, async (index) => expect((await load(kindOf(index))).status).toBe(200));
  await spread(500, 16, async (index) =>
    expect((await invoke(kindOf(index), row(index))).outputs).toEqual({ y: [index * (2 + (index % 2))] }),
  );
  await sleep(SETTLE_MS);
  report('500 models', footprint(server));
});

test('a set ten times the memory limit is served in turn', async () => {
  const [limit, each, count] = [600, 150, 40];
  const heavy = (factor: number) =>
    asset(pythonModel('m', `return x * ${factor}`, X_TO_Y + ONE_WORKER, `self.ballast = b"x" * (${each} << 20)`));
  const models = Object.fromEntries(Array.from({ length: count }, (_, index) => [`${index}.tar.gz`, heavy(index)]));
  const stack = stackWith({ models, environment: { SMSERVE_MEMORY_LIMIT_MB: String(limit) } }, MultiModelEndpoint);
  const local = await emulate(App.of(stack).synth().directory);
  await spread(2 * count, 3, async (turn) =>
    expect(await local.outputs('e', row(1), { TargetModel: `${turn % count}.tar.gz` })).toEqual({ y: [turn % count] }),
  );
  const evictions = local.program.stdout.match(/evicting /g).length;
  report(`${count} archives of ${each} MB in ${limit} MB`, { requests: 2 * count, evictions });
  expect(evictions).toBeGreaterThan(count);
});
