import { randomUUID } from 'node:crypto';
import { messageOf } from '../../core/base/errors';
import { quote, shorten, visible } from '../../core/base/text';
import type { AsyncDefinition } from '../app/definitions';
import type { ContainerReply } from '../local/container';
import type { Route } from '../local/endpoint';
import type { QueuedRequest } from './queue';
import type { AsyncRequest } from './read-request';
import type { Storage } from './storage';

const MAX_SHOWN_CHARACTERS = 400;
const STOPPED = 'smserve local stopped before the request was answered.';

export interface JobOptions {
  readonly request: AsyncRequest;
  readonly definition: AsyncDefinition;
  readonly storage: Storage;
  /** Aborts when the emulator stops. */
  readonly stopping: AbortSignal;
  /** It is asked when the request's turn comes, since the endpoint may have been replaced by then. */
  route(): Route;
  print(line: string): void;
}

/** One queued request. It always ends with an object at one of its two locations, so that no caller polls for ever. */
export class AsyncJob implements QueuedRequest {
  readonly ttlMs: number;
  readonly outputLocation: string;
  readonly failureLocation: string;

  constructor(private readonly options: JobOptions) {
    const { request, definition } = options;
    // A caller may use an inference id twice, and must not then find the earlier response.
    const name = randomUUID();
    const folder = request.outputFolder?.replace(/^\/+|\/+$/g, '');
    this.ttlMs = request.ttlSeconds * 1000;
    this.outputLocation = `${definition.outputPath}${folder ? `${folder}/` : ''}${request.filename ?? `${name}.out`}`;
    this.failureLocation = `${definition.failurePath}${name}-error.out`;
  }

  async run(): Promise<void> {
    const { request, storage, stopping, print } = this.options;
    try {
      const { status, headers, body } = await this.invoke();
      if (status >= 400) return await this.fail(body, headers['content-type']);
      await storage.write(this.outputLocation, body, headers['content-type']);
      print(`request ${quote(request.inferenceId)} is answered at ${this.outputLocation}`);
    } catch (error) {
      await this.fail(stopping.aborted ? STOPPED : messageOf(error));
    }
  }

  drop(reason: 'expired' | 'closed'): Promise<void> {
    const expired = `The request expired after ${this.options.request.ttlSeconds} s in the queue; raise RequestTTLSeconds.`;
    return this.fail(reason === 'expired' ? expired : STOPPED);
  }

  private async invoke(): Promise<ContainerReply> {
    const { request, storage, stopping } = this.options;
    const { input, headers, timeoutSeconds } = request;
    const body = typeof input === 'string' ? await storage.read(input, stopping) : input;
    const route = this.options.route();
    // The start of an instance counts as time in the queue, and not against the invocation's timeout.
    await unlessAborted(route.container.start(), stopping);
    // AbortSignal.any would hold a timeout's signal only weakly, and one that is collected never fires.
    const limit = new AbortController();
    const abort = () => limit.abort();
    const timer = setTimeout(abort, timeoutSeconds * 1000);
    stopping.addEventListener('abort', abort);
    try {
      return await route.invoke({ headers, body, signal: limit.signal });
    } catch (error) {
      if (!limit.signal.aborted) throw error;
      throw new Error(`The request timed out after ${timeoutSeconds} s; raise InvocationTimeoutSeconds.`, {
        cause: error,
      });
    } finally {
      clearTimeout(timer);
      stopping.removeEventListener('abort', abort);
    }
  }

  private async fail(reason: Buffer | string, contentType = 'text/plain; charset=utf-8'): Promise<void> {
    const { request, storage, print } = this.options;
    print(`request ${quote(request.inferenceId)} failed: ${visible(shorten(String(reason), MAX_SHOWN_CHARACTERS))}`);
    await storage
      .write(this.failureLocation, Buffer.from(reason), contentType)
      .catch((error: unknown) => print(`error: ${visible(messageOf(error))}`));
  }
}

/** A start may take minutes, which Ctrl-C must not wait for. */
function unlessAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
