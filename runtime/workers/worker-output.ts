import type { Readable } from 'node:stream';

/** Longer lines are split, because CloudWatch limits an event to 256 KB and a progress bar may never end its line. */
const MAX_LINE_LENGTH = 32_768;

/** Calls `onLine` with each non-blank line of a stream, splitting those that exceed the maximum length. */
export function readLines(output: Readable, onLine: (line: string) => void): void {
  let rest = '';
  const emit = (line: string) => {
    for (let start = 0; start < line.length && line.trim(); start += MAX_LINE_LENGTH)
      onLine(line.slice(start, start + MAX_LINE_LENGTH));
  };
  output.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split(/[\r\n]/);
    rest = (lines.at(-1) ?? '').length < MAX_LINE_LENGTH ? (lines.pop() ?? '') : '';
    for (const line of lines) emit(line);
  });
  output.on('end', () => emit(rest));
}
