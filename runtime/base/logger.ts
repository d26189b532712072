// The server's log. Every line is a JSON record that fits a CloudWatch event, and writing one never blocks or throws.
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Logger as PinoLogger, pino, stdTimeFunctions } from 'pino';
import { shorten } from '../../core/base/text';

export type Logger = PinoLogger;

/** A CloudWatch event holds 256 KB, including some overhead. */
const MAX_RECORD_BYTES = 250_000;

/** While this much waits for the log's reader, records are dropped. Models' output gives way to the server's own. */
const MAX_BACKLOG_BYTES = { models: 2 ** 23, server: 2 ** 24 };

const FLUSH_LIMIT_MS = 1000;

let dropped = 0;

function writeRecords(lines: string, count: number, maxBacklogBytes: number): void {
  if (process.stdout.writableLength > maxBacklogBytes) dropped += count;
  else
    process.stdout.write(lines, (error) => {
      if (error) dropped += count;
    });
}

/**
 * Copies the log of another process into this one, in whole lines, so that the records of the two never mix. It includes
 * models' output, and so gives way as that does.
 */
export function relayRecords(log: Readable): void {
  let unfinished = '';
  log.setEncoding('utf8').on('data', (text: string) => {
    const lines = (unfinished + text).split('\n');
    unfinished = lines.pop() ?? '';
    if (lines.length > 0) writeRecords(`${lines.join('\n')}\n`, lines.length, MAX_BACKLOG_BYTES.models);
  });
}

/** Creates a logger that writes JSON lines to stdout. Call `flushLog` before exiting. */
export function createLogger(level: string): Logger {
  // A full disk or a closed pipe fails each write, and must not end the server.
  process.stdout.on('error', () => {});
  const log = pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => writeRecords(fitted(line), 1, MAX_BACKLOG_BYTES.server) },
  );
  setInterval(() => {
    if (dropped === 0 || isLogBehind()) return;
    const lines = dropped;
    dropped = 0;
    const record = { level: 'warn', time: new Date(), event: 'dropped', lines };
    const msg = `dropped ${lines} of the server's records, because the log could not be written`;
    process.stdout.write(`${JSON.stringify({ ...record, msg })}\n`, (error) => {
      if (error) dropped += lines;
    });
  }, 1000).unref();
  return log;
}

/** True while the log's reader is so far behind that models' output must be dropped. */
export function isLogBehind(): boolean {
  return process.stdout.writableLength > MAX_BACKLOG_BYTES.models;
}

/** Waits for the log's reader to take what is left, so that the cause of an exit is not lost. */
export async function flushLog(): Promise<void> {
  await Promise.race([new Promise((resolve) => process.stdout.write('', resolve)), sleep(FLUSH_LIMIT_MS)]);
}

/** Shortens a record's longest texts until it fits. */
function fitted(line: string): string {
  let fitting = line;
  for (let length = 2 ** 16; length > 1 && Buffer.byteLength(fitting) > MAX_RECORD_BYTES; length /= 2) {
    const replacer = (_key: string, value: unknown) => (typeof value === 'string' ? shorten(value, length) : value);
    fitting = `${JSON.stringify(JSON.parse(line), replacer)}\n`;
  }
  return fitting;
}
