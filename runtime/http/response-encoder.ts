// Encodes models' responses: small ones at once, and large ones on a helper thread, within the request's deadline.
import { ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';
import { Shares } from '../base/shares';
import { type EncodedResponse, encodeResponse, type ResponseData, textBytesToEncode } from '../protocol/encode';
import { encodeGenerated } from '../protocol/generate';
import { formatOf, type OutputFormats } from '../protocol/kserve-request';
import { assertJsonMayFit, type ResponseBody } from '../protocol/response-text';
import type { ModelResponse } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import type { Claim, Threads } from '../threads/threads';
import { OWN_SHARE_BYTES } from './body';

export class ResponseEncoder {
  /** A model can compute outputs faster than they can be encoded, so those that wait for a thread have a limit. */
  private readonly waiting: Shares;

  constructor(
    private readonly threads: Threads,
    private readonly maxBytes: number,
    maxQueueBytes: number,
  ) {
    this.waiting = new Shares(2 * Math.max(maxBytes, maxQueueBytes), OWN_SHARE_BYTES);
  }

  infer(claim: Claim, data: ResponseData, formats: OutputFormats): EncodedResponse | Promise<EncodedResponse> {
    if (this.threads.allowsInline(claim.owner, textBytesToEncode(data.response, formats)))
      return encodeResponse(data, formats, this.maxBytes);
    const isWritten = ({ name }: RawTensor) => !formatOf(formats, name).binary && !formatOf(formats, name).topClasses;
    assertJsonMayFit(data.response.tensors.filter(isWritten), this.maxBytes);
    return this.onThread(claim, data.response, (response) =>
      this.threads.runFor(claim, 'encodeResponse', { ...data, response }, formats, this.maxBytes),
    );
  }

  generate(claim: Claim, head: object, whole: ModelResponse): ResponseBody | Promise<ResponseBody> {
    if (this.threads.allowsInline(claim.owner, bytesOf(whole))) return encodeGenerated(whole, head, this.maxBytes);
    assertJsonMayFit(whole.tensors, this.maxBytes);
    return this.onThread(claim, whole, (response) =>
      this.threads.runFor(claim, 'encodeGenerated', response, head, this.maxBytes),
    );
  }

  private onThread<T>({ owner }: Claim, response: ModelResponse, run: (copy: ModelResponse) => Promise<T>): Promise<T> {
    const bytes = bytesOf(response);
    if (!this.waiting.take(owner, bytes)) {
      throw new ServingError(
        'QUEUE_REFUSED',
        `the model has ${megabytes(this.waiting.heldBy(owner))} of outputs waiting to be written as JSON; ask for binary outputs, or try again later`,
      );
    }
    // The thread takes the tensors' memory with it, and they may share that with the rest of their batch.
    const tensors = response.tensors.map((tensor) => ({ ...tensor, bytes: Buffer.from(tensor.bytes) }));
    return run({ ...response, tensors }).finally(() => this.waiting.give(owner, bytes));
  }
}

function bytesOf({ tensors }: ModelResponse): number {
  return tensors.reduce((sum, { bytes }) => sum + bytes.length, 0);
}
