// Reads a log as people save it: plain text, the console's CSV, or the JSON of `aws logs get-log-events`.
import { stripVTControlCharacters } from 'node:util';

export interface LogLine {
  /** The line number in the file, or the index of the event. All the lines of one record share it. */
  readonly number: number;
  readonly text: string;
  /** Set for a record of the bundled runtime. */
  readonly level?: string;
}

const CSV_ROW = /^\d{13},"(.*?)"?(,[\w-]+\/[\w/-]+)?$/;

/** The messages of a saved log. */
export function messagesOfFile(content: string): string[] {
  const events = parseObject(content)?.events;
  if (Array.isArray(events)) return events.map((event) => String(event?.message ?? ''));
  return content.split(/\r?\n/).map((line) => CSV_ROW.exec(line)?.[1]?.replaceAll('""', '"') ?? line);
}

export function linesOf(messages: readonly string[]): LogLine[] {
  return messages.flatMap((message, index) => {
    const { msg, stack, level, error } = recordIn(message) ?? {};
    const parts = [msg ?? error, stack].filter((part) => typeof part === 'string');
    return unescaped(parts.length > 0 ? parts.join('\n') : unquoted(message))
      .split(/\r?\n/)
      .filter((text) => text.trim())
      .map((text) => ({ number: index + 1, text, level: typeof level === 'string' ? level : undefined }));
  });
}

/** Parses a JSON record, skipping any timestamp and stream name that the export put before it. */
function recordIn(message: string): Record<string, unknown> | undefined {
  const start = message.search(/\{"(level|error)":/);
  return start < 0 ? undefined : parseObject(message.slice(start, message.lastIndexOf('}') + 1));
}

/** Triton writes each message as a JSON string, after its source file and line. */
function unquoted(message: string): string {
  const [, lead, text = ''] = /^(.{0,200}?\.(?:cc|h):\d+\] )(".*")\s*$/s.exec(message) ?? [];
  return lead ? lead + (parseObject(`{"text":${text}}`)?.text ?? text) : message;
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

/** SageMaker writes a control character as # and three octal digits. */
function unescaped(text: string): string {
  return stripVTControlCharacters(
    text.replace(/#0(11|12|15|33)/g, (_all, octal) => String.fromCharCode(Number.parseInt(octal, 8))),
  );
}
