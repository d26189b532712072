import { type OpenedModel, openModel } from '../../core/archive/unpack';
import { megabytes, plural } from '../../core/base/text';
import type { PackEntry } from '../../core/files/entries';
import type { Storage } from '../../core/files/storage';
import { MANY_FILES } from '../preflight/read-archive';

/** A terminal rewrites its one line, so it can be updated often, whereas a log keeps every line. */
const EVERY_MS = process.stderr.isTTY ? 250 : 5000;

/** From this size on, reading takes long enough that silence would look like a hang. */
const SHOWN_FROM_BYTES = 100 * 2 ** 20;

/** Opening a file takes about as long as packing this much of one. */
const BYTES_PER_ENTRY = 4096;

/** A line on standard error, which appears with the first update. */
class ProgressLine {
  private shownAt?: number;
  private describe = () => '';

  update(describe: () => string): void {
    this.describe = describe;
    if (this.shownAt !== undefined && performance.now() - this.shownAt < EVERY_MS) return;
    this.shownAt = performance.now();
    process.stderr.write(`${describe()}${process.stderr.isTTY ? '\r' : '\n'}`);
  }

  end(): void {
    if (this.shownAt !== undefined) process.stderr.write(`${this.describe()}\n`);
  }
}

/** Runs `work` on the entries, and shows how much of them it has read. */
export async function withProgress<T>(
  label: string,
  entries: readonly PackEntry[],
  work: (entries: readonly PackEntry[]) => Promise<T>,
): Promise<T> {
  const bytes = entries.reduce((sum, entry) => sum + entry.size, 0);
  const files = entries.filter(({ path }) => !path.endsWith('/')).length;
  if (bytes < SHOWN_FROM_BYTES && files < MANY_FILES) return work(entries);

  const [line, total] = [new ProgressLine(), bytes + entries.length * BYTES_PER_ENTRY];
  const amount = files < MANY_FILES ? megabytes(bytes) : plural(files, 'file');
  let done = 0;
  const describe = () => `${label}: ${Math.floor((100 * done) / total)}% of ${amount}`;
  const counted = entries.map((entry) => ({
    ...entry,
    async *read() {
      done += BYTES_PER_ENTRY;
      for await (const chunk of entry.read()) {
        done += chunk.length;
        line.update(describe);
        yield chunk;
      }
    },
  }));
  line.update(describe);
  return work(counted).finally(() => line.end());
}

/** Opens a model, and shows how much of a large archive has been unpacked. */
export function openWithProgress(path: string, scratch?: Storage): Promise<OpenedModel> {
  const line = new ProgressLine();
  return openModel(path, scratch, (files, bytes) => {
    if (files >= MANY_FILES || bytes >= SHOWN_FROM_BYTES)
      line.update(() => `Unpacking ${path}: ${plural(files, 'file')}, ${megabytes(bytes)}`);
  }).finally(() => line.end());
}
