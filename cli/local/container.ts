import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { type ErrorCode, ServingError } from '../../core/base/errors';
import { METRICS_EVENT } from '../../core/base/model-metrics';
import { visible } from '../../core/base/text';
import { BUNDLE_DIRECTORY } from '../../runtime/base/bundle';
import { describeExit, spawnTethered } from '../../runtime/base/spawn';

export interface ContainerRequest {
  readonly method: string;
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer;
  readonly signal?: AbortSignal;
}

export interface ContainerReply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

interface LogRecord {
  readonly level?: string;
  readonly event?: string;
  readonly archive?: string;
  readonly model?: string;
  readonly port?: number;
  readonly code?: ErrorCode;
  readonly msg?: string;
}

/** `smserve local` reports these events itself, so they are not printed again for each container. */
const QUIET_EVENTS = ['listening', 'ready', 'stopping', 'failed', METRICS_EVENT];

/** One run of `smserve serve`: the program that the image runs, as a child process on loopback. */
export class Container {
  /** Resolves once the models are ready for requests, and rejects with the cause if they cannot load. */
  readonly ready: Promise<void>;
  private readonly child: ChildProcess;
  private readonly agent = new Agent({ keepAlive: true });
  private readonly closed: Promise<unknown>;
  private port = 0;

  constructor(path: string, env: NodeJS.ProcessEnv, print: (line: string) => void) {
    const command = [
      process.execPath,
      join(BUNDLE_DIRECTORY, 'smserve.js'),
      'serve',
      path,
      '--host',
      '127.0.0.1',
      '--port',
      '0',
    ];
    // The server has its own process group, so Ctrl-C reaches it through `stop`, after the emulator's last request.
    this.child = spawnTethered(command, { env, stdio: ['ignore', 'pipe', 'inherit'] });
    this.closed = once(this.child, 'close').catch(() => {});
    this.ready = new Promise((resolve, reject) => {
      let failure: LogRecord | undefined;
      createInterface({ input: this.child.stdout as Readable }).on('line', (line) => {
        const record = parseLine(line);
        if (record.event === 'failed') failure = record;
        if (record.event === 'ready') {
          this.port = record.port ?? 0;
          resolve();
        }
        if (!QUIET_EVENTS.includes(record.event ?? '')) print(format(record));
      });
      this.child.on('error', reject);
      this.child.on('close', (code, signal) =>
        reject(
          new ServingError(failure?.code ?? 'LOAD_FAILED', failure?.msg ?? `the server ${describeExit(code, signal)}`),
        ),
      );
    });
  }

  get isAlive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async send(message: ContainerRequest): Promise<ContainerReply> {
    const response = await this.open(message);
    return { status: response.statusCode ?? 0, headers: response.headers, body: await buffer(response) };
  }

  /** Resolves as soon as the response headers arrive. */
  open({ body, ...options }: ContainerRequest): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      request({ ...options, host: '127.0.0.1', port: this.port, agent: this.agent }, resolve)
        .on('error', reject)
        .end(body);
    });
  }

  async stop(): Promise<void> {
    this.child.kill('SIGTERM');
    await this.closed;
    this.agent.destroy();
  }
}

function parseLine(line: string): LogRecord {
  try {
    return JSON.parse(line);
  } catch {
    return { msg: line };
  }
}

function format({ level = 'info', archive, model, msg }: LogRecord): string {
  const source = [archive, model].filter(Boolean).join(' ');
  const text = [level === 'info' ? '' : level, source, msg].filter(Boolean).join(': ');
  return indented(text);
}

/** Continuation lines are indented, so that no text in a message can pass for a log line of its own. */
export function indented(text: string): string {
  return text.split('\n').map(visible).join('\n    ');
}
