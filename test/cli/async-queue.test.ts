import { expect, test } from 'vitest';
import { RequestQueue } from '../../cli/async/queue';

/** A queue whose requests run until the test ends them. */
function queueOf(concurrency: number) {
  const [queue, events, ends] = [new RequestQueue(), [] as string[], new Map<string, () => void>()];
  queue.concurrency = concurrency;
  const add = (name: string, ttlMs = 600_000) =>
    queue.add({
      ttlMs,
      run() {
        events.push(`${name} runs`);
        return new Promise((end) => ends.set(name, end));
      },
      drop: async (reason) => void events.push(`${name} ${reason}`),
    });
  return { queue, events, add, end: (name: string) => ends.get(name)() };
}

test('requests run in order, so many at a time, and closing drops those that wait', async () => {
  const { queue, events, add, end } = queueOf(2);
  for (const name of 'abcd') add(name);
  expect(events).toEqual(['a runs', 'b runs']);
  end('b');
  await expect.poll(() => events.slice(2)).toEqual(['c runs']);
  const closed = queue.close();
  end('a');
  end('c');
  await closed;
  expect(events.slice(3)).toEqual(['d closed']);
});

test('a request expires only while it waits', async () => {
  const { events, add, end } = queueOf(1);
  add('first', 1);
  add('impatient', 2);
  add('patient');
  await expect.poll(() => events).toEqual(['first runs', 'impatient expired']);
  end('first');
  await expect.poll(() => events.slice(2)).toEqual(['patient runs']);
});
