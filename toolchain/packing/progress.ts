import { megabytes } from '../../core/base/text';
import type { PackEntry } from '../../core/files/entries';

/** A terminal rewrites its one line, so it can be updated often, whereas a log keeps every line. */
const EVERY_MS = process.stderr.isTTY ? 250 : 5000;

/** From this size on, reading takes long enough that silence would look like a hang. */
const SHOWN_FROM_BYTES = 100 * 2 ** 20;

/** Runs `work` on the entries, and shows on standard error how much of them it has read. */
export async function withProgress<T>(
  label: string,
  entries: readonly PackEntry[],
  work: (entries: readonly PackEntry[]) => Promise<T>,
): Promise<T> {
  const total = entries.reduce((sum, entry) => sum + entry.size, 0);
  if (total < SHOWN_FROM_BYTES) return work(entries);

  let done = 0;
  const show = (end = process.stderr.isTTY ? '\r' : '\n') =>
    process.stderr.write(`${label}: ${Math.floor((100 * done) / total)}% of ${megabytes(total)}${end}`);
  const counted = entries.map((entry) => ({
    ...entry,
    async *read() {
      for await (const chunk of entry.read()) {
        done += chunk.length;
        yield chunk;
      }
    },
  }));
  show();
  const timer = setInterval(show, EVERY_MS);
  try {
    return await work(counted);
  } finally {
    clearInterval(timer);
    show('\n');
  }
}
