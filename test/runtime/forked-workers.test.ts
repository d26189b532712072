// Python workers that are forked from a process that has already imported their libraries.
import { describe, expect, test } from 'vitest';
import { folder, under } from '../support/files';
import { pythonModel } from '../support/models';
import { isRunning } from '../support/processes';
import { row, serveMany } from '../support/server';

const PROBE = `if x[0, 0] == 1: os.kill(os.getpid(), 11)
if x[0, 0] == 2: os._exit(7)
sys.stdout.reconfigure(line_buffering=True)
print("printed by", os.getpid())
np.marks = getattr(np, "marks", 0) + 1
return np.array([[os.getpid(), os.getppid(), np.marks, len(sys.argv), np.random.randint(2**23)]], np.float32)`;

async function start() {
  const many = await serveMany(
    folder({ ...under('a', pythonModel('m', PROBE)), ...under('b', pythonModel('m', PROBE)) }),
  );
  for (const name of ['a', 'b']) expect((await many.load(name)).status).toBe(200);
  const probe = async (name: string) => {
    const [pid, parent, marks, argumentCount, random] = (await many.invoke(name, row(0))).outputs.y;
    return { pid, parent, marks, argumentCount, random };
  };
  return { ...many, probe };
}

describe.runIf(process.platform === 'linux')('forked workers', () => {
  test('share a parent and nothing else, and end as spawned ones do', async () => {
    const { server, invoke, unload, probe } = await start();
    const [a, b] = [await probe('a'), await probe('b')];
    expect(a.parent).not.toBe(server.child.pid);
    expect(b).toMatchObject({ parent: a.parent, marks: 1, argumentCount: 1 });
    expect(b.random).not.toBe(a.random);
    await server.waitFor(new RegExp(`"archive":"b".*printed by ${b.pid}`));

    expect((await invoke('a', row(1))).failure).toMatch(/WORKER_DIED: .*was killed by SIGSEGV/);
    expect((await invoke('a', row(2))).failure).toMatch(/WORKER_DIED: .*exited with code 7/);
    expect(await probe('b')).toMatchObject({ pid: b.pid, marks: 2 });
    await unload('b');
    expect(isRunning(b.pid)).toBe(false);

    const { pid } = await probe('a');
    await server.stop('SIGKILL');
    await expect.poll(() => [pid, a.parent].some(isRunning)).toBe(false);
  });

  test('fail their request even if their parent never reports their exit', async () => {
    const { invoke, probe } = await start();
    const { parent } = await probe('a');
    process.kill(parent, 'SIGSTOP');
    expect((await invoke('a', row(2))).failure).toMatch(/WORKER_DIED: .*did not say how/);
    process.kill(parent, 'SIGCONT');
    expect(await probe('a')).toMatchObject({ marks: 1 });
  });

  test('outlive their parent, and are then still replaced and unloaded', async () => {
    const { invoke, unload, probe } = await start();
    const [a, b] = [await probe('a'), await probe('b')];
    process.kill(a.parent, 'SIGKILL');
    await expect.poll(() => isRunning(a.parent)).toBe(false);
    expect(await probe('a')).toMatchObject({ pid: a.pid, marks: 2 });

    expect((await invoke('a', row(2))).failure).toMatch(/WORKER_DIED/);
    expect(await probe('a')).toMatchObject({ marks: 1 });
    expect((await unload('b')).status).toBe(200);
    await expect.poll(() => isRunning(b.pid)).toBe(false);
  });
});
