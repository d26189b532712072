import type { FastifyReply, FastifyRequest } from 'fastify';
import { modelNamed } from '../../core/archive/call-graph';
import { ServingError } from '../../core/errors';
import { binaryContentType, CUSTOM_ATTRIBUTES_HEADER } from '../../core/platform';
import type { Settings } from '../../core/settings';
import { plural, quote } from '../../core/text';
import { checkedJsonSize, jsonSizeOf } from '../protocol/content-type';
import { decodeRequest } from '../protocol/decode';
import { encodeResponse } from '../protocol/encode';
import { decodeGenerateRequest, encodeGenerated } from '../protocol/generate';
import type { LoadedArchive } from '../scheduling/loaded-archive';
import { cancellable, infer } from '../scheduling/model';
import { contentTypeOf, headerOf } from './app';
import { decompressedBody } from './body';
import { sendEvents } from './events';
import { answerHandler, type HandlerExchange } from './handler';

/** How Triton's own HTTP protocol says what SageMaker's content type does. */
const JSON_SIZE_HEADER = 'inference-header-content-length';

export type InferenceType = Settings['inferenceType'];

export interface Invocation {
  readonly archive: LoadedArchive;
  readonly type: InferenceType;
  readonly timeoutMs: number;
  /** Set for a `/v2` route. Otherwise the entry model answers, or the one in the custom attribute `model=NAME`. */
  readonly target?: { readonly name: string; readonly version?: number };
  /** The name that replies give the entry model, where that is not its own. */
  readonly entryAlias?: string;
  /** The platform's name for the archive, on a multi-model endpoint. */
  readonly archiveName?: string;
}

interface Exchange extends HandlerExchange {
  /** The name that the caller knows the model by. */
  readonly modelName: string;
}

/** Answers one inference request, of any type and by any route. */
export function invoke(http: FastifyRequest, reply: FastifyReply, invocation: Invocation): Promise<FastifyReply> {
  const { archive, type, target, entryAlias } = invocation;
  const departure = cancellable();
  reply.raw.once('close', () => reply.raw.writableEnded || departure.abort());
  const arrival = performance.now();
  return archive.serve(async () => {
    const name = target?.name ?? chosenModel(http, archive);
    const { handler } = modelNamed(archive.description, name, 'the request');
    const ownLimit = handler?.tuning?.responseTimeout;
    const trace = { deadline: arrival + (ownLimit ? ownLimit * 1000 : invocation.timeoutMs), signal: departure.signal };
    const model = await archive.find(name, target?.version);
    const modelName = (name === archive.entryName && entryAlias) || name;
    const exchange = { http, reply, body: await decompressedBody(http), model, modelName, trace };
    if (handler) await answerHandler(exchange, invocation.archiveName);
    else if (type === 'infer') await answerInfer(exchange, target !== undefined);
    else await answerGenerate(exchange, type === 'generate_stream');
    return reply;
  });
}

/** The attributes have no set format, so any of the usual separators may stand around ours. */
function chosenModel(http: FastifyRequest, archive: LoadedArchive): string {
  const chosen = /(?:^|[\s,;&])model=([^\s,;&]*)/.exec(headerOf(http, CUSTOM_ATTRIBUTES_HEADER) ?? '')?.[1];
  if (chosen === undefined) return archive.entryName;
  // A handler reads the attributes too, and this one may be meant for it.
  const { models } = archive.description;
  const isForHandler =
    models[0]?.handler && !models.some(({ name, backend }) => name === chosen && backend === 'torchserve');
  return isForHandler ? archive.entryName : modelNamed(archive.description, chosen, 'the custom attribute').name;
}

async function answerInfer({ http, reply, body, model, modelName, trace }: Exchange, isV2: boolean): Promise<void> {
  const sizeHeader = headerOf(http, JSON_SIZE_HEADER);
  const sentType = sizeHeader
    ? binaryContentType(checkedJsonSize(sizeHeader, body.length, JSON_SIZE_HEADER))
    : contentTypeOf(http);
  const decoded = decodeRequest(body, sentType ?? '', model.config);
  const encoded = encodeResponse(model, modelName, decoded, await infer(model, decoded.request, trace));
  const jsonSize = isV2 ? jsonSizeOf(encoded.contentType, encoded.body.length) : undefined;
  if (jsonSize !== undefined) void reply.header(JSON_SIZE_HEADER, jsonSize);
  void reply
    .header('content-type', jsonSize === undefined ? encoded.contentType : 'application/octet-stream')
    .send(encoded.body);
}

async function answerGenerate({ reply, body, model, modelName, trace }: Exchange, streams: boolean): Promise<void> {
  const request = decodeGenerateRequest(body, model.config);
  const head = { id: request.id, model_name: modelName, model_version: String(model.version) };
  if (streams) {
    await sendEvents(reply, (send) => model.run(request, trace, (answer) => send(encodeGenerated(head, answer))));
    return;
  }
  const answers: string[] = [];
  await model.run(request, trace, (answer) => answers.push(encodeGenerated(head, answer)));
  if (answers.length !== 1) {
    throw new ServingError(
      'MODEL_STREAMS',
      `model ${quote(modelName)} gave ${plural(answers.length, 'answer')}, and generate takes one; use generate_stream`,
    );
  }
  void reply.type('application/json').send(answers[0]);
}
