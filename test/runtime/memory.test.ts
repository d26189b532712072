import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freeBytesInCgroup } from '../../runtime/base/memory';
import { folder, onnx, under, write } from '../support/files';
import { ONE_WORKER, onnxModel, pythonModel, X_TO_Y } from '../support/models';
import { row, serve, serveMany } from '../support/server';

const taking = (megabytes: number) =>
  pythonModel('m', 'return x', X_TO_Y, `self.ballast = b"x" * (${megabytes} << 20)`);
const root = folder({
  ...under('heavy', taking(300)),
  ...under(
    'endless',
    pythonModel(
      'm',
      'return x',
      X_TO_Y,
      'self.all = []\nwhile len(self.all) < 400:\n    self.all.append(b"x" * (5 << 20))\n    time.sleep(0.02)\nprint("took it all")',
    ),
  ),
  ...under('broken', pythonModel('m', 'return x', X_TO_Y, '1 / 0')),
  ...under('cut', { 'm/1/model.onnx': onnx('large').subarray(0, 1000) }),
  ...under('large', onnxModel('m', 'large', 'instance_group { kind: KIND_GPU }')),
  ...under('small', onnxModel('m', 'double', 'instance_group { kind: KIND_CPU }')),
  ...under(
    'greedy',
    pythonModel('m', 'return x', X_TO_Y, 'raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")'),
  ),
});
const LIMITED = { SMSERVE_MEMORY_LIMIT_MB: '600' };

test('507 gives the amounts, and an unload makes the room before it returns', async () => {
  const { server, load, unload, invoke } = await serveMany(root, LIMITED);
  expect((await load('first', 'heavy')).status).toBe(200);
  expect((await load('second', 'heavy')).failure).toMatch(/^507 OUT_OF_MEMORY: .* has \d+ MB free of 600 MB/);
  expect((await invoke('first')).status).toBe(200);
  for (const broken of ['broken', 'cut']) expect((await load(broken)).json.code).toMatch(/LOAD_FAILED|ARCHIVE/);
  await unload('first');
  expect(await server.metric('nv_cpu_memory_used_bytes')).toBeLessThan(300 * 2 ** 20);
  expect((await load('second', 'heavy')).status).toBe(200);
  expect(await server.metric('smserve_archive_loads_total{outcome="no_room"}')).toBe(1);
});

test('a load is stopped as it nears the limit, and is no 507 where there is nothing to unload', async () => {
  const { server, load } = await serveMany(root, LIMITED);
  expect((await load('endless')).failure).toMatch(/^500 LOAD_FAILED: .*does not fit even alone.*larger instance type/);
  expect(server.stdout).not.toContain('took it all');
});

test('of two loads at once that fit only singly, one is loaded', async () => {
  const { load } = await serveMany(root, LIMITED);
  const replies = await Promise.all([load('first', 'heavy'), load('second', 'heavy')]);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 507]);
});

describe('a model that grows as it answers', () => {
  const growing = (body: string) => pythonModel('m', `${body}\nreturn x`, X_TO_Y + ONE_WORKER, 'self.all = []');
  const grow = (megabytes: number) => `self.all.append(b"x" * (${megabytes} << 20))`;

  test('slowly is replaced between two requests, and a larger model that does not grow is spared', async () => {
    const { server, load, invoke } = await serveMany(
      folder({ ...under('heavy', taking(250)), ...under('leaky', growing(`${grow(2)}\ntime.sleep(0.03)`)) }),
      LIMITED,
    );
    expect([(await load('heavy')).status, (await load('leaky')).status]).toEqual([200, 200]);
    const deaths = () => server.logs.filter(({ code }) => code === 'WORKER_DIED');
    for (let count = 0; count < 300 && deaths().length === 0; count++) expect((await invoke('leaky')).status).toBe(200);
    expect(deaths()).toMatchObject([{ archive: 'leaky', msg: expect.stringMatching(/grown by \d+ MB .* of 600 MB/) }]);
    expect([(await invoke('leaky')).status, (await invoke('heavy')).status]).toEqual([200, 200]);
  });

  test('within one request is stopped before memory runs out', async () => {
    const endless = `while x[0, 0] < 0 and len(self.all) < 400:\n    ${grow(5)}\n    time.sleep(0.01)`;
    const server = await serve(growing(endless), LIMITED);
    expect((await server.invoke(row(-1))).failure).toMatch(/^500 WORKER_DIED: .*had grown by \d+ MB.*look for a leak/);
    expect([await server.ping(), (await server.invoke(row(1))).status]).toEqual([200, 200]);
  });

  test.runIf(process.platform === 'linux')('would be the first that the kernel kills', async () => {
    const server = await serve(growing('pass'));
    const scoreOf = (pid: number) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, 'utf8'));
    expect([server.loaded('m').pids[0], server.child.pid].map(scoreOf)).toEqual([1000, scoreOf(process.pid)]);
  });
});

test.each([
  [
    'version 2',
    700,
    {
      'proc/self/cgroup': '0::/\n',
      'sys/fs/cgroup/memory.max': '1000\n',
      'sys/fs/cgroup/memory.stat': 'anon 200\nfile 600\nkernel 60\nkernel_stack 9\nshmem 40\n',
    },
  ],
  [
    'version 2, in a group of a host',
    900,
    {
      'proc/self/cgroup': '0::/a/b\n',
      'sys/fs/cgroup/a/b/memory.max': '1000\n',
      'sys/fs/cgroup/a/b/memory.stat': 'anon 100\n',
    },
  ],
  [
    'version 1',
    750,
    {
      'proc/self/cgroup': '4:memory:/docker/x\n',
      'sys/fs/cgroup/memory/memory.limit_in_bytes': '1000\n',
      'sys/fs/cgroup/memory/memory.stat': 'total_cache 500\ntotal_rss 250\ntotal_rss_huge 100\n',
    },
  ],
  ['no limit', Number.POSITIVE_INFINITY, { 'proc/self/cgroup': '0::/\n', 'sys/fs/cgroup/memory.max': 'max\n' }],
])('a cgroup counts its page cache as free: %s', (_, free, files) => {
  expect(freeBytesInCgroup(folder(files))).toBe(free);
});

// These check our own decisions on what nvidia-smi reports. Nothing here runs on a GPU.
describe('when nvidia-smi reports a full GPU', () => {
  const tools = folder();
  write(tools, {
    'nvidia-smi':
      '#!/bin/sh\ncase "$1" in --query*) echo "GPU-1, 999, 1000";; *) echo "GPU 0: Listed (UUID: GPU-1)";; esac\n',
  });
  chmodSync(join(tools, 'nvidia-smi'), 0o755);

  test('a load gets 507 once there is another archive to unload', async () => {
    const { server, load } = await serveMany(root, {
      PATH: tools + delimiter + process.env.PATH,
      CUDA_VISIBLE_DEVICES: undefined,
    });
    expect((await load('greedy')).status).toBe(500);
    expect((await load('small')).status).toBe(200);
    expect((await load('greedy')).failure).toMatch(/^507 .*CUDA out of memory/);
    expect((await load('large')).failure).toMatch(/^507 .*a GPU has 1 MB free of 1,?000 MB/);
    expect(await server.metric('nv_gpu_memory_used_bytes{gpu_uuid="GPU-1"}')).toBe(999 * 2 ** 20);
  });
});
