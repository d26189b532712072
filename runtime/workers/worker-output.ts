// Logs what a worker process prints, at a pace that leaves the front process free to serve requests.
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { plural } from '../../core/base/text';
import { isLogBehind, type Logger } from '../base/logger';
import { nextTurn } from '../base/turns';
import { Ascii } from '../protocol/ascii';
import { type LogLine, type MetricUpdate, SIDE_MESSAGE_MARK } from './messages';

/** Longer lines are split, because CloudWatch limits an event to 256 KB and a progress bar may never end its line. */
const MAX_LINE_LENGTH = 32_768;

/** A process may log this much each second, and may save up for a burst of a few seconds. */
const ALLOWANCE = { lines: 5000, characters: 2 ** 21, burstSeconds: 4 };

const LINES_PER_TURN = 200;

/** Waiting for a turn uses up the allowance, so that a busy server drops a model's lines and does not stall the model. */
const COST_OF_WAITING = 5;

/** After dropping lines, reading pauses this long. That slows a model that prints without end, and nobody else. */
const PAUSE_AFTER_DROP_MS = 5;

/** A chunk this long shows that a model prints faster than its lines are logged. */
const FLOOD_LENGTH = 2 ** 14;

const REPORT_DROPS_AFTER_MS = 1000;
const MAX_LAST_ERRORS = 5;

/** A token bucket. Its unit is the seconds of allowance that have been saved up. */
class Allowance {
  private seconds = ALLOWANCE.burstSeconds;
  private updatedAt = performance.now();

  /** True until a second has been saved up, so that a flood is logged in one stretch a second and not in crumbs. */
  get isSpent(): boolean {
    return this.refill(performance.now()) < 1;
  }

  take(line: string, now: number): boolean {
    if (this.refill(now) <= 0) return false;
    this.charge(Math.max(1 / ALLOWANCE.lines, line.length / ALLOWANCE.characters));
    return true;
  }

  private refill(now: number): number {
    this.seconds = Math.min(this.seconds + Math.max(now - this.updatedAt, 0) / 1000, ALLOWANCE.burstSeconds);
    this.updatedAt = Math.max(now, this.updatedAt);
    return this.seconds;
  }

  charge(seconds: number): void {
    this.seconds = Math.max(this.seconds - seconds, -1);
  }
}

export interface OutputListener {
  /** The logger of the process, which changes when a spare process gets a model. */
  log(): Logger;
  onMetric(update: MetricUpdate): void;
  onDropped(lines: number): void;
}

export class WorkerOutput {
  /** The last lines of stderr, which often say why a process died. They are kept even if the log dropped them. */
  lastErrors: string[] = [];
  /** Warnings and errors have an allowance of their own, so that a model's chatter cannot hide its tracebacks. */
  private readonly allowances = { chatter: new Allowance(), problems: new Allowance() };
  private dropped = 0;
  private reportTimer?: NodeJS.Timeout;

  constructor(private readonly listener: OutputListener) {}

  /** Logs each non-blank line of a stream, and resolves when the stream has ended. */
  async relay(output: Readable, stream: 'stdout' | 'stderr'): Promise<void> {
    let rest = '';
    try {
      for await (const text of output.setEncoding('utf8')) {
        const all = rest + text;
        const end = Math.max(all.lastIndexOf('\n'), all.lastIndexOf('\r')) + 1;
        rest = all.length - end < MAX_LINE_LENGTH ? all.slice(end) : '';
        await this.printAll(all.slice(0, all.length - rest.length), stream);
      }
    } catch {
      // The stream was destroyed, because its process had ended and something else still held it open.
    }
    await this.printAll(rest, stream);
  }

  /** Logs a record that the model made with a level, as with `pb_utils.Logger`. */
  record({ level, text }: LogLine): void {
    const log = this.listener.log();
    const allowance = this.allowances[level === 'warn' || level === 'error' ? 'problems' : 'chatter'];
    if (log.isLevelEnabled(level) && this.admit(allowance, text, performance.now())) log[level](text);
  }

  /** Logs how many lines have been dropped since the last such record, if any. */
  reportDrops(): void {
    const lines = this.dropped;
    clearTimeout(this.reportTimer);
    [this.dropped, this.reportTimer] = [0, undefined];
    if (lines === 0) return;
    this.listener.onDropped(lines);
    const limit = `${ALLOWANCE.lines} lines or ${ALLOWANCE.characters / 2 ** 20} MB a second`;
    this.listener
      .log()
      .warn(
        { event: 'dropped', lines },
        `dropped ${plural(lines, 'line')} of a worker's output, which came faster than ${limit}, or than the log could take`,
      );
  }

  private async printAll(text: string, stream: 'stdout' | 'stderr'): Promise<void> {
    if (stream === 'stderr') this.keepLastErrors(text);
    // A flood is only counted, which costs far less than taking it apart.
    if (text.length > FLOOD_LENGTH && this.allowances.chatter.isSpent && !text.includes(SIDE_MESSAGE_MARK)) {
      this.drop(countLines(text));
      await sleep(PAUSE_AFTER_DROP_MS);
      return;
    }
    const lines = linesOf(text);
    let [now, handled, hasDropped] = [performance.now(), 0, false];
    for (const line of lines) {
      if (!this.print(line, stream, now)) hasDropped = true;
      else if (++handled % LINES_PER_TURN === 0) {
        const askedAt = performance.now();
        await nextTurn();
        now = performance.now();
        this.allowances.chatter.charge((COST_OF_WAITING * (now - askedAt)) / 1000);
      }
    }
    if (hasDropped) await sleep(PAUSE_AFTER_DROP_MS);
    else if (text.length > FLOOD_LENGTH) await nextTurn();
  }

  private keepLastErrors(text: string): void {
    const lines = linesOf(text.slice(-FLOOD_LENGTH));
    const last = lines.slice(-MAX_LAST_ERRORS).filter((line) => !line.startsWith(SIDE_MESSAGE_MARK));
    this.lastErrors = [...this.lastErrors, ...last.map((line) => line.slice(0, 200))].slice(-MAX_LAST_ERRORS);
  }

  /** Returns false if the line was not logged. */
  private print(line: string, stream: 'stdout' | 'stderr', now: number): boolean {
    if (line.startsWith(SIDE_MESSAGE_MARK) && this.receiveSideMessage(line)) return true;
    const log = this.listener.log();
    if (!log.isLevelEnabled('info') || !this.admit(this.allowances.chatter, line, now)) return false;
    for (let start = 0; start < line.length; start += MAX_LINE_LENGTH)
      log.info({ stream }, line.slice(start, start + MAX_LINE_LENGTH));
    return true;
  }

  /** Returns false if the line was cut short, as when its process was killed, and so must be logged as text. */
  private receiveSideMessage(line: string): boolean {
    try {
      const message: LogLine | MetricUpdate = JSON.parse(line.slice(SIDE_MESSAGE_MARK.length));
      if (message.kind === 'metric') this.listener.onMetric(message);
      else this.record(message);
      return true;
    } catch {
      return false;
    }
  }

  private admit(allowance: Allowance, line: string, now: number): boolean {
    if (allowance.take(line, now) && !isLogBehind()) return true;
    this.drop(1);
    return false;
  }

  private drop(lines: number): void {
    this.dropped += lines;
    this.reportTimer ??= setTimeout(() => this.reportDrops(), REPORT_DROPS_AFTER_MS).unref();
  }
}

function linesOf(text: string): string[] {
  return text.split(/[\r\n]/).filter((line) => line.trim());
}

/** Counts the lines that are not blank. */
function countLines(text: string): number {
  let [count, isBlank] = [0, true];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === Ascii.LineFeed || code === Ascii.Return) isBlank = true;
    else if (isBlank && code > Ascii.Space) {
      isBlank = false;
      count++;
    }
  }
  return count;
}
