import { modelNamed } from '../../core/archive/call-graph';
import { ServingError } from '../../core/errors';
import { binaryContentType, CUSTOM_ATTRIBUTES_HEADER } from '../../core/platform';
import type { Settings } from '../../core/settings';
import { plural, quote } from '../../core/text';
import type { Logger } from '../base/logger';
import { infer, type Trace, withinTrace } from '../model/model';
import type { Resources } from '../pool/resources';
import { checkedJsonSize, jsonSizeOf } from '../protocol/content-type';
import { decodeRequest, textSizeOf } from '../protocol/decode';
import { type Answered, encodeResponse, writtenSizeOf } from '../protocol/encode';
import { decodeGenerateRequest, encodeGenerated } from '../protocol/generate';
import type { LoadedArchive } from '../repository/loaded-archive';
import { BodyReader } from './body';
import type { Exchange, RequestHeaders } from './exchange';
import { failureText, logFailure } from './failure';
import { answerHandler, type HandlerCall } from './handler';
import { eventOf, sendEvents } from './server-sent-events';

/** How Triton's own HTTP protocol says what SageMaker's content type does. */
const JSON_SIZE_HEADER = 'inference-header-content-length';

/** From this many bytes on, reading or writing JSON takes longer than handing it to a helper thread. */
const HEAVY_BYTES = 100_000;

const AS_JSON = ['content-type', 'application/json; charset=utf-8'];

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

export interface Route {
  /** Called once the body has come. It may throw. */
  locate(headers: RequestHeaders): Invocation;
  /** Whether the answer comes in pieces. */
  readonly streams?: boolean;
}

/** The route of a POST, if it is an invocation. */
export type Router = (path: string) => Route | undefined;

interface Call extends HandlerCall {
  /** The name that the caller knows the model by. */
  readonly modelName: string;
}

class HttpTrace implements Trace {
  constructor(
    public deadline: number,
    private readonly exchange: Exchange,
  ) {}

  get isCancelled(): boolean {
    return this.exchange.isCancelled;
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

  /** It always answers, and never rejects. */
  async invoke(http: Exchange, route: Route): Promise<void> {
    const arrival = performance.now();
    let invocation: Invocation | undefined;
    let entered: LoadedArchive | undefined;
    try {
      // Before the archive is entered, so that a caller who sends slowly cannot hold up an unload.
      const body = await http.readBody();
      invocation = route.locate(http.headers);
      const { archive, type, target, entryAlias } = invocation;
      entered = archive.enter();
      const name = target?.name ?? chosenModel(http, archive);
      const { handler } = modelNamed(archive.description, name, 'the request');
      const limitMs = 1000 * (handler?.tuning?.responseTimeout ?? this.resources.settings.timeoutSeconds);
      const trace = new HttpTrace(arrival + limitMs, http);
      const model =
        archive.findLoaded(name, target?.version) ?? (await withinTrace(trace, archive.find(name, target?.version)));
      const call = { http, body, model, modelName: (name === archive.entryName && entryAlias) || name, trace };
      if (handler) await answerHandler(call, invocation.archiveName);
      else if (type === 'infer') await this.answerInfer(call, target !== undefined);
      else await this.answerGenerate(call, type === 'generate_stream');
    } catch (cause) {
      const raised = ServingError.from(cause);
      const error = invocation?.restate?.(raised) ?? raised;
      logFailure(invocation?.archive.log ?? this.log, error);
      // In a stream that has begun, it can only be the last event.
      if (http.stream?.headersSent) http.stream.end(eventOf(failureText(error)));
      else http.send(error.status, AS_JSON, failureText(error));
    } finally {
      entered?.leave();
    }
  }

  private async answerInfer({ http, body, model, modelName, trace }: Call, isV2: boolean): Promise<void> {
    const { threads } = this.resources;
    const sizeHeader = http.headers.get(JSON_SIZE_HEADER);
    const sentType = sizeHeader
      ? binaryContentType(checkedJsonSize(sizeHeader, body.length, JSON_SIZE_HEADER))
      : (http.headers.get('content-type') ?? '');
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
    const headers =
      jsonSize === undefined
        ? ['content-type', encoded.contentType]
        : ['content-type', 'application/octet-stream', JSON_SIZE_HEADER, String(jsonSize)];
    http.send(200, headers, encoded.body);
  }

  private async answerGenerate({ http, body, model, modelName, trace }: Call, streams: boolean): Promise<void> {
    const { threads, settings } = this.resources;
    const request =
      body.length > HEAVY_BYTES
        ? await threads.run('decodeGenerateRequest', body, model.config)
        : decodeGenerateRequest(body, model.config);
    const head = { id: request.id, model_name: modelName, model_version: String(model.version) };
    if (streams && http.stream) {
      await sendEvents(http.stream, settings.maxQueueMb * 2 ** 20, (emit) =>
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
    http.send(200, AS_JSON, only);
  }
}

/** The attributes have no set format, so any of the usual separators may stand around ours. */
function chosenModel(http: Exchange, archive: LoadedArchive): string {
  const attributes = http.headers.get(CUSTOM_ATTRIBUTES_HEADER);
  const chosen = attributes === undefined ? undefined : /(?:^|[\s,;&])model=([^\s,;&]*)/.exec(attributes)?.[1];
  if (chosen === undefined) return archive.entryName;
  // A handler reads the attributes too, and this one may be meant for it.
  const { models } = archive.description;
  const isForHandler =
    models[0]?.handler && !models.some(({ name, backend }) => name === chosen && backend === 'torchserve');
  return isForHandler ? archive.entryName : modelNamed(archive.description, chosen, 'the custom attribute').name;
}
