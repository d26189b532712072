import type { Readable } from 'node:stream';

/** CloudWatch takes events of 256 KB, and a progress bar may never end its line. */
const LONGEST_LINE = 32_768;

/** Calls back with each line that has any text. A longer one comes in pieces. */
export function readLines(output: Readable, onLine: (line: string) => void): void {
  let rest = '';
  const emit = (line: string) => {
    for (let start = 0; start < line.length && line.trim(); start += LONGEST_LINE)
      onLine(line.slice(start, start + LONGEST_LINE));
  };
  output.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split(/[\r\n]/);
    rest = (lines.at(-1) ?? '').length < LONGEST_LINE ? (lines.pop() ?? '') : '';
    for (const line of lines) emit(line);
  });
  output.on('end', () => emit(rest));
}
