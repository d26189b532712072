import { visible } from '../../core/base/text';
import { type LogLine, linesOf } from './log-lines';
import { type Container, FALLBACK_RULES, HARMLESS, RULES, type Rule } from './rules';

export interface Diagnosis {
  readonly code: string;
  readonly container: Container;
  readonly cause: string;
  readonly evidence: readonly Pick<LogLine, 'number' | 'text'>[];
  readonly fix: string;
}

const SIGNS: readonly [Container, RegExp][] = [
  ['tensorflow', /tensorflow_model_server|tfs_utils|python_service\.py/],
  ['pytorch', /org\.pytorch\.serve|MODEL_LOG|sagemaker_pytorch_serving_container/],
  [
    'triton',
    /Triton Inference Server|tritonserver|TritonModelException|SAGEMAKER_TRITON_|model_(lifecycle|repository_manager)\.cc/,
  ],
];

/** A traceback's frame in the model's own code. Triton lists them after the exception, and Python before it. */
const OWN_FRAME = /File "\/opt\/ml\/[^"]+", line \d+|\/opt\/ml\/\S+\.py\(\d+\)/;
const FRAME_DISTANCE = 12;

/** Longer lines are truncated, which also bounds the time that a pattern can take to match. */
const LONGEST_LINE = 2000;

/** The likeliest root cause in a log's messages, if they show one. */
export function diagnose(messages: readonly string[]): Diagnosis | undefined {
  const all = linesOf(messages).map((line) => ({ ...line, text: line.text.slice(0, LONGEST_LINE) }));
  const container = containerOf(all);
  // The bundled runtime says why it stops, so nothing else in its log can be the cause.
  const fatal = all.findLast(({ level }) => level === 'fatal');
  const lines = all.filter(({ number, text }) => (fatal ? number === fatal.number : !HARMLESS.test(text)));

  const own = fatal ?? lines.findLast(({ level }) => level === 'error');
  return (
    firstMatch(RULES, lines, container) ??
    (own ? fromServerRecord(all.filter(({ number }) => number === own.number)) : undefined) ??
    firstMatch(FALLBACK_RULES, lines, container) ??
    stillStarting(all, container)
  );
}

function containerOf(lines: readonly LogLine[]): Container {
  if (lines.some(({ level }) => level)) return 'bundled';
  return SIGNS.find(([, sign]) => lines.some(({ text }) => sign.test(text)))?.[0] ?? 'unknown';
}

function firstMatch(rules: readonly Rule[], lines: readonly LogLine[], container: Container): Diagnosis | undefined {
  for (const { code, pattern, explain } of rules) {
    const index = lines.findIndex(({ text }) => pattern.test(text));
    if (index < 0) continue;
    const parts = pattern.exec(lines[index]?.text ?? '')?.slice(1) ?? [];
    const [cause, fix] = explain(
      parts.filter((part) => part !== undefined),
      container,
    );
    return { code, container, cause, evidence: evidenceAt(lines, index), fix };
  }
  return undefined;
}

/** The matching line, and the traceback frame in the model's own code that raised it. */
function evidenceAt(lines: readonly LogLine[], index: number): Diagnosis['evidence'] {
  const isNear = (at: number) => Math.abs(at - index) <= FRAME_DISTANCE;
  const before = lines.findLastIndex(({ text }, at) => at < index && isNear(at) && OWN_FRAME.test(text));
  const after = lines.findIndex(({ text }, at) => at > index && isNear(at) && OWN_FRAME.test(text));
  const shown = before >= 0 ? [before, before + 1, index] : [index, after];
  return lines.filter((_line, at) => shown.includes(at)).map(({ number, text }) => ({ number, text }));
}

function fromServerRecord(record: readonly LogLine[]): Diagnosis {
  const [cause = '', ...fix] = (record[0]?.text ?? '').split('; ');
  return {
    code: 'RUNTIME_ERROR',
    container: 'bundled',
    cause,
    evidence: record.slice(0, FRAME_DISTANCE).map(({ number, text }) => ({ number, text })),
    fix: fix.join('; ') || 'fix what it names; smserve check --run MODEL repeats the load on your machine',
  };
}

function stillStarting(lines: readonly LogLine[], container: Container): Diagnosis | undefined {
  const hasLogged = (start: string) => lines.some(({ level, text }) => level && text.startsWith(start));
  if (!hasLogged('listening on') || hasLogged('ready')) return undefined;
  return {
    code: 'START_UNFINISHED',
    container,
    cause:
      'the log ends while the models are loading: the start ran out of time, or the kernel killed it for its memory',
    evidence: lines.slice(-3).map(({ number, text }) => ({ number, text })),
    fix: "raise startupTimeout, or if the endpoint's MemoryUtilization was high, choose a larger type",
  };
}

export function describeDiagnosis({ cause, evidence, fix }: Diagnosis): string {
  const quoted = evidence.map(({ number, text }) => `  ${number}: ${text.trim().slice(0, 300)}`);
  const lines = [`Cause: ${cause}`, ...(quoted.length > 0 ? ['Evidence:', ...quoted] : []), `Fix: ${fix}`];
  return lines.map(visible).join('\n');
}
