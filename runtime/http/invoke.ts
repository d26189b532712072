import { ServingError } from '../../core/base/errors';
import { binaryContentType, CUSTOM_ATTRIBUTES_HEADER } from '../../core/base/platform';
import { plural, quote } from '../../core/base/text';
import { handlerFormatOf } from '../../core/formats/registry';
import { modelNamed } from '../../core/serving/call-graph';
import type { Settings } from '../../core/settings/settings';
import { freeNow } from '../base/heap';
import type { Logger } from '../base/logger';
import { infer, type RequestContext, waitForLoad } from '../model/model';
import type { Resources } from '../pool/resources';
import { checkedJsonSize, jsonSizeOf } from '../protocol/content-type';
import { decodeRequest, textBytesToDecode } from '../protocol/decode';
import type { ResponseData } from '../protocol/encode';
import { decodeGenerateRequest } from '../protocol/generate';
import { withScalarRows } from '../protocol/plain-response';
import { sizeOf } from '../protocol/response-text';
import type { LoadedArchive } from '../repository/loaded-archive';
import type { ModelRequest, ModelResponse } from '../tensors/inference';
import { transferablesOf } from '../threads/messages';
import { BodyReader } from './body';
import type { Exchange, ExchangeServices, RequestHeaders } from './exchange';
import { errorBody, logFailure } from './failure';
import { type HandlerCall, invokeHandler } from './handler';
import { loggedIfShadowTest } from './logged-exchange';
import { Outboxes } from './outbox';
import { ResponseEncoder } from './response-encoder';

/**
 * Triton's HTTP protocol gives the size of a binary request's JSON in this header. SageMaker's uses the content type.
 */
const JSON_SIZE_HEADER = 'inference-header-content-length';

const JSON_HEADERS = ['content-type', 'application/json; charset=utf-8'];

export interface Invocation {
  readonly archive: LoadedArchive;
  readonly type: Settings['inferenceType'];
  /**
   * The model that a `/v2` route names. Otherwise the entry model is used, or the one in the attribute `model=NAME`.
   */
  readonly target?: { readonly name: string; readonly version?: number };
  /** The name to report for the entry model in responses, if that differs from its own. */
  readonly entryAlias?: string;
  /** SageMaker's name for the archive, on a multi-model endpoint. */
  readonly archiveName?: string;
  /** Changes an error whose status SageMaker would misread. */
  translateError?(error: ServingError): ServingError;
}

export interface Route {
  /** Finds the archive and model for a request, or throws. */
  locate(headers: RequestHeaders): Invocation;
  /** True if the response is a stream of server-sent events. */
  readonly streams?: boolean;
}

/** Returns the route for a POST to this path, or undefined if that is not an inference request. */
export type Router = (path: string) => Route | undefined;

interface Call extends HandlerCall {
  /** The name that the caller knows the model by. */
  readonly modelName: string;
}

class HttpContext implements RequestContext {
  constructor(
    public deadline: number,
    private readonly exchange: Exchange,
  ) {}

  get isCancelled(): boolean {
    return this.exchange.isCancelled;
  }
}

/** Handles every inference request: it decodes the body, runs the model and encodes the response. */
export class Invoker implements ExchangeServices {
  readonly bodies: BodyReader;
  readonly outboxes: Outboxes;
  readonly maxBacklogBytes: number;
  /** The number of requests so far. */
  count = 0;
  private readonly encoder: ResponseEncoder;

  constructor(
    private readonly resources: Resources,
    private readonly log: Logger,
  ) {
    const { settings, machine, threads, extraFront } = resources;
    this.bodies = new BodyReader(settings, machine.memoryBytes / (extraFront?.count ?? 1), threads);
    this.outboxes = new Outboxes(settings, log);
    this.maxBacklogBytes = settings.maxQueueMb * 2 ** 20;
    this.encoder = new ResponseEncoder(threads, settings.maxResponseMb * 2 ** 20, this.maxBacklogBytes);
  }

  /** Always sends a response, even for a failure, and so never rejects. */
  async invoke(exchange: Exchange, route: Route): Promise<void> {
    const http = loggedIfShadowTest(exchange, this.log);
    const arrival = performance.now();
    this.count++;
    let invocation: Invocation | undefined;
    let entered: LoadedArchive | undefined;
    try {
      // The body is read before the archive is entered, so that a slow client cannot delay an unload.
      const body = await http.readBody(() => ownerOf(route, http.headers));
      invocation = route.locate(http.headers);
      const { archive, type, target, entryAlias } = invocation;
      entered = archive.enter();
      const name = target?.name ?? chosenModel(http.headers, archive);
      const { handler } = modelNamed(archive.description, name, 'the request');
      const limitMs = 1000 * (handler?.tuning?.responseTimeout ?? this.resources.settings.timeoutSeconds);
      const context = new HttpContext(arrival + limitMs, http);
      const model =
        archive.findLoaded(name, target?.version) ?? (await waitForLoad(context, archive.find(name, target?.version)));
      const call = { http, body, model, modelName: (name === archive.entryName && entryAlias) || name, context };
      if (handler) await invokeHandler(call, archive.log, invocation.archiveName);
      else if (type === 'infer') await this.handleInfer(call, target !== undefined);
      else await this.handleGenerate(call, type === 'generate_stream');
    } catch (cause) {
      const raised = ServingError.from(cause);
      const error = invocation?.translateError?.(raised) ?? raised;
      logFailure(invocation?.archive.log ?? this.log, error);
      // Once a stream has begun its status has been sent, so the error becomes its last event.
      if (http.events?.hasBegun) http.events.end(errorBody(error));
      else http.send(error.status, JSON_HEADERS, errorBody(error));
    } finally {
      entered?.leave();
    }
  }

  private async handleInfer({ http, body, model, modelName, context }: Call, isV2: boolean): Promise<void> {
    const claim = { owner: model, context };
    const sizeHeader = http.headers.get(JSON_SIZE_HEADER);
    const sentType = sizeHeader
      ? binaryContentType(checkedJsonSize(sizeHeader, body.length, JSON_SIZE_HEADER))
      : (http.headers.get('content-type') ?? '');
    const { threads } = this.resources;
    const isInline = threads.allowsInline(model, textBytesToDecode(body, sentType));
    const { request, formats } = isInline
      ? decodeRequest(body, sentType, model.config)
      : await threads.runFor(claim, 'decodeRequest', body, sentType, model.config);

    const response = await infer(model, request, context);
    // A batch that was requeued may still be on its way to its first worker.
    if (!isInline && !this.resources.processes.hasUnreadBytes) freeInputs(request, response);
    const ranked = formats.listed.filter(({ topClasses }) => topClasses);
    const data: ResponseData = {
      id: request.id,
      modelName,
      version: model.version,
      isBatched: model.config.max_batch_size > 0,
      labels: ranked.map(({ name }) => [name, model.labelsOf(name)]),
      response: formats.isPlain ? withScalarRows(model.config, response) : response,
    };
    const encoded = await this.encoder.infer(claim, data, formats);
    const jsonSize = isV2 ? jsonSizeOf(encoded.contentType, sizeOf(encoded.body)) : undefined;
    const headers =
      jsonSize === undefined
        ? ['content-type', encoded.contentType]
        : ['content-type', 'application/octet-stream', JSON_SIZE_HEADER, String(jsonSize)];
    http.send(200, headers, encoded.body);
  }

  private async handleGenerate({ http, body, model, modelName, context }: Call, streams: boolean): Promise<void> {
    const claim = { owner: model, context };
    const { threads } = this.resources;
    const sentType = http.headers.get('content-type') ?? '';
    const request = threads.allowsInline(model, body.length)
      ? decodeGenerateRequest(body, sentType, model.config)
      : await threads.runFor(claim, 'decodeGenerateRequest', body, sentType, model.config);
    const head = { id: request.id, model_name: modelName, model_version: String(model.version) };
    const events = streams ? http.events : undefined;
    if (events) {
      await model
        .run(request, context, (response) => events.send(() => this.encoder.generate(claim, head, response)))
        .finally(() => events.flush());
      events.end();
      return;
    }
    let first: ModelResponse = { tensors: [] };
    let count = 0;
    await model.run(request, context, (response) => {
      if (++count === 1) first = response;
    });
    if (count !== 1) {
      throw new ServingError(
        'MODEL_STREAMS',
        `model ${quote(modelName)} gave ${plural(count, 'response')}, and generate takes one; use generate_stream`,
      );
    }
    http.send(200, JSON_HEADERS, await this.encoder.generate(claim, head, first));
  }
}

/** Left to the collector, a stream of large inputs would cause one full collection after another. */
function freeInputs({ tensors }: ModelRequest, response: ModelResponse): void {
  for (const buffer of transferablesOf(tensors))
    if (!response.tensors.some(({ bytes }) => bytes.buffer === buffer)) freeNow(buffer);
}

/**
 * Returns the model whose share of memory a request's body uses. Requests that name no model share one, so that made-up
 * names gain a caller nothing.
 */
export function ownerOf(route: Route, headers: RequestHeaders): unknown {
  try {
    const { archive, target } = route.locate(headers);
    return modelNamed(archive.description, target?.name ?? chosenModel(headers, archive), 'the request');
  } catch {
    return undefined;
  }
}

/**
 * Returns the model that the custom attribute `model=NAME` selects, or else the entry model. SageMaker defines no
 * format for the attributes, so any common separator is accepted.
 */
function chosenModel(headers: RequestHeaders, archive: LoadedArchive): string {
  const attributes = headers.get(CUSTOM_ATTRIBUTES_HEADER);
  const chosen = attributes === undefined ? undefined : /(?:^|[\s,;&])model=([^\s,;&]*)/.exec(attributes)?.[1];
  if (chosen === undefined) return archive.entryName;
  // A handler receives the attributes too, so `model=` may be meant for its own code and not for routing.
  const { models } = archive.description;
  const isForHandler =
    models[0]?.handler && !models.some((model) => model.name === chosen && handlerFormatOf(model)?.hasManifest);
  return isForHandler ? archive.entryName : modelNamed(archive.description, chosen, 'the custom attribute').name;
}
