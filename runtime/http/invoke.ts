import type { FastifyReply, FastifyRequest } from 'fastify';
import { modelNamed } from '../../core/archive/call-graph';
import { decodeRequest } from '../protocol/decode';
import { encodeResponse } from '../protocol/encode';
import type { LoadedArchive } from '../scheduling/loaded-archive';
import { bodyOf, contentTypeOf, headerOf } from './app';

export interface Invocation {
  readonly archive: LoadedArchive;
  /** The name that replies give the entry model, where that is not its own. */
  readonly entryAlias?: string;
  readonly timeoutMs: number;
}

/** Answers a SageMaker invocation, with the entry model or the one that the custom attribute `model=NAME` picks. */
export function invoke(
  http: FastifyRequest,
  reply: FastifyReply,
  { archive, entryAlias, timeoutMs }: Invocation,
): Promise<Buffer> {
  const trace = { deadline: performance.now() + timeoutMs, callers: [] };
  return archive.serve(async () => {
    const chosen = chosenModel(headerOf(http, 'x-amzn-sagemaker-custom-attributes') ?? '');
    const name =
      chosen === undefined ? archive.entryName : modelNamed(archive.description, chosen, 'the custom attribute').name;
    const model = await archive.find(name);
    const decoded = decodeRequest(bodyOf(http), contentTypeOf(http) ?? '', model.config);
    const outputs = await model.infer(decoded.request, trace);
    const { contentType, body } = encodeResponse(
      model,
      (name === archive.entryName && entryAlias) || name,
      decoded,
      outputs,
    );
    void reply.header('content-type', contentType);
    return body;
  });
}

/** The attributes have no set format, so any of the usual separators may stand around ours. */
function chosenModel(attributes: string): string | undefined {
  return /(?:^|[\s,;&])model=([^\s,;&]*)/.exec(attributes)?.[1];
}
