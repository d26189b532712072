import type { IncomingMessage, ServerResponse } from 'node:http';
import { modelNamed } from '../../core/archive/call-graph';
import { ServingError } from '../../core/errors';
import { binaryContentType, CUSTOM_ATTRIBUTES_HEADER } from '../../core/platform';
import type { Settings } from '../../core/settings';
import { plural, quote } from '../../core/text';
import type { Logger } from '../logger';
import { checkedJsonSize, jsonSizeOf } from '../protocol/content-type';
import { decodeRequest, textSizeOf } from '../protocol/decode';
import { type Answered, encodeResponse, writtenSizeOf } from '../protocol/encode';
import { decodeGenerateRequest, encodeGenerated } from '../protocol/generate';
import type { LoadedArchive } from '../scheduling/loaded-archive';
import { infer, type Trace, withinTrace } from '../scheduling/model';
import type { Resources } from '../scheduling/resources';
import { headerOf } from './app';
import { BodyReader } from './body';
import { eventOf, sendEvents } from './events';
import { failureText, logFailure, send } from './failure';
import { answerHandler, type HandlerExchange } from './handler';

/** How Triton's own HTTP protocol says what SageMaker's content type does. */
const JSON_SIZE_HEADER = 'inference-header-content-length';

/** From this many bytes on, reading or writing JSON takes longer than handing it to a helper thread. */
const HEAVY_BYTES = 100_000;

export interface Invocation {
  readonly archive: LoadedArchive;
  readonly type: Settings['inferenceType'];
  /** Set for a `/v2` route. Otherwise the entry model answers, or the one in the custom attribute `model=NAME`. */
  readonly target?: { readonly name: string; readonly version?: number };
  /** The name that replies give the entry model, where that is not its own. */
  readonly entryAlias?: string;
  /** The platform's name for the archive, on a multi-model endpoint. */
  readonly archiveName?: string;
  /** Restates a failure for the platform. */
  restate?(error: ServingError): ServingError;
}

interface Exchange extends HandlerExchange {
  /** The name that the caller knows the model by. */
  readonly modelName: string;
}

class HttpTrace implements Trace {
  constructor(
    public deadline: number,
    private readonly request: IncomingMessage,
  ) {}

  get isCancelled(): boolean {
    return !this.request.socket.writable;
  }
}

/** Answers inference requests, of any type and by any route. */
export class Invoker {
  readonly bodies: BodyReader;

  constructor(
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {
    this.bodies = new BodyReader(resources.settings);
  }

  /** It always answers, and never rejects. `locate` may throw. */
  async invoke(http: IncomingMessage, response: ServerResponse, locate: () => Invocation): Promise<void> {
    const arrival = performance.now();
    let invocation: Invocation | undefined;
    let entered: LoadedArchive | undefined;
    try {
      // Before the archive is entered, so that a caller who sends slowly cannot hold up an unload.
      const body = await this.bodies.read(http, response);
      invocation = locate();
      const { archive, type, target, entryAlias } = invocation;
      entered = archive.enter();
      const name = target?.name ?? chosenModel(http, archive);
      const { handler } = modelNamed(archive.description, name, 'the request');
      const limitMs = 1000 * (handler?.tuning?.responseTimeout ?? this.resources.settings.timeoutSeconds);
      const trace = new HttpTrace(arrival + limitMs, http);
      const model =
        archive.findLoaded(name, target?.version) ?? (await withinTrace(trace, archive.find(name, target?.version)));
      const exchange = {
        http,
        response,
        body,
        model,
        modelName: (name === archive.entryName && entryAlias) || name,
        trace,
      };
      if (handler) await answerHandler(exchange, invocation.archiveName);
      else if (type === 'infer') await this.answerInfer(exchange, target !== undefined);
      else await this.answerGenerate(exchange, type === 'generate_stream');
    } catch (cause) {
      const error = invocation?.restate?.(ServingError.from(cause)) ?? ServingError.from(cause);
      logFailure(invocation?.archive.log ?? this.log, error);
      // In a stream that has begun, it can only be the last event.
      if (response.headersSent) response.end(eventOf(failureText(error)));
      else send(response, error.status, 'application/json; charset=utf-8', failureText(error));
    } finally {
      entered?.leave();
    }
  }

  private async answerInfer({ http, response, body, model, modelName, trace }: Exchange, isV2: boolean): Promise<void> {
    const { threads } = this.resources;
    const sizeHeader = headerOf(http, JSON_SIZE_HEADER);
    const sentType = sizeHeader
      ? binaryContentType(checkedJsonSize(sizeHeader, body.length, JSON_SIZE_HEADER))
      : (http.headers['content-type'] ?? '');
    const { request, formats } =
      body.length > HEAVY_BYTES && textSizeOf(body, sentType) > HEAVY_BYTES
        ? await threads.run('decodeRequest', body, sentType, model.config)
        : decodeRequest(body, sentType, model.config);

    const answer = await infer(model, request, trace);
    const ranked = formats.listed.filter(({ topClasses }) => topClasses);
    const answered: Answered = {
      id: request.id,
      modelName,
      version: model.version,
      hasRows: model.config.max_batch_size > 0,
      labels: ranked.map(({ name }) => [name, model.labelsOf(name)]),
      answer,
    };
    const encoded =
      writtenSizeOf(answer, formats) > HEAVY_BYTES
        ? await threads.run('encodeResponse', answered, formats)
        : encodeResponse(answered, formats);
    const jsonSize = isV2 ? jsonSizeOf(encoded.contentType, encoded.body.length) : undefined;
    if (jsonSize !== undefined) response.setHeader(JSON_SIZE_HEADER, jsonSize);
    send(response, 200, jsonSize === undefined ? encoded.contentType : 'application/octet-stream', encoded.body);
  }

  private async answerGenerate({ response, body, model, modelName, trace }: Exchange, streams: boolean): Promise<void> {
    const { threads, settings } = this.resources;
    const request =
      body.length > HEAVY_BYTES
        ? await threads.run('decodeGenerateRequest', body, model.config)
        : decodeGenerateRequest(body, model.config);
    const head = { id: request.id, model_name: modelName, model_version: String(model.version) };
    if (streams) {
      await sendEvents(response, settings.maxQueueMb * 2 ** 20, (emit) =>
        model.run(request, trace, (answer) => emit(encodeGenerated(head, answer))),
      );
      return;
    }
    let [only, count] = ['', 0];
    await model.run(request, trace, (answer) => {
      if (++count === 1) only = encodeGenerated(head, answer);
    });
    if (count !== 1) {
      throw new ServingError(
        'MODEL_STREAMS',
        `model ${quote(modelName)} gave ${plural(count, 'answer')}, and generate takes one; use generate_stream`,
      );
    }
    send(response, 200, 'application/json; charset=utf-8', only);
  }
}

/** The attributes have no set format, so any of the usual separators may stand around ours. */
function chosenModel(http: IncomingMessage, archive: LoadedArchive): string {
  const attributes = headerOf(http, CUSTOM_ATTRIBUTES_HEADER);
  const chosen = attributes === undefined ? undefined : /(?:^|[\s,;&])model=([^\s,;&]*)/.exec(attributes)?.[1];
  if (chosen === undefined) return archive.entryName;
  // A handler reads the attributes too, and this one may be meant for it.
  const { models } = archive.description;
  const isForHandler =
    models[0]?.handler && !models.some(({ name, backend }) => name === chosen && backend === 'torchserve');
  return isForHandler ? archive.entryName : modelNamed(archive.description, chosen, 'the custom attribute').name;
}
