import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { Job } from '../model/job';
import type { Runner } from '../pool/runner';
import type { Slot } from '../pool/worker-pool';
import type { ModelRequest, ModelResponse, SequenceInfo } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import type { Batchable } from './batching';
import type { SequenceInputs } from './sequence-inputs';

/** A request that is queued within its sequence. */
export interface SequenceRequest {
  readonly job: Job;
  /** The request as the caller sent it, without control tensors or state. */
  readonly request: ModelRequest;
  readonly info: SequenceInfo;
}

/** A series of related requests to a stateful model. They go to one worker, one at a time and in order. */
export class Sequence {
  readonly queue: SequenceRequest[] = [];
  /** The worker that runs the sequence, and its row in that worker's batches. It is absent while the sequence waits. */
  assignment?: { readonly slot: Slot; readonly row: number; readonly runner: Runner };
  /** The job that is running now, which must finish before the next can start. */
  running?: Job;
  idleTimer?: NodeJS.Timeout;
  private state: ReadonlyMap<string, RawTensor>;

  constructor(
    readonly key: string,
    private readonly inputs: SequenceInputs,
  ) {
    this.state = inputs.initialState;
  }

  /** Describes the next request to the batcher. The signature includes the state, whose shape can vary by sequence. */
  get next(): Batchable | undefined {
    const [entry] = this.queue;
    if (!entry || this.running) return undefined;
    const state = [...(entry.info.start ? this.inputs.initialState : this.state).values()];
    return {
      rows: 1,
      queuedAt: entry.job.queuedAt,
      signature: [entry.job.signature, ...state.map(({ shape }) => shape)].join(';'),
    };
  }

  /** Dequeues the next request, and adds the control tensors and the state to its job. */
  begin(): SequenceRequest {
    const entry = this.queue.shift() as SequenceRequest;
    const { job, request, info } = entry;
    this.running = job;
    if (info.start) this.state = this.inputs.initialState;
    job.request = {
      ...request,
      sequence: info,
      tensors: [...request.tensors, ...this.inputs.controls(info), ...this.state.values()],
      outputs: [...new Set([...request.outputs, ...this.state.keys()])],
    };
    return entry;
  }

  /** Saves a response's state outputs as the inputs of the next request. */
  saveState({ tensors }: ModelResponse): void {
    const entries = [...this.state].map(([output, { name }]): [string, RawTensor] => {
      const tensor = tensors.find((candidate) => candidate.name === output);
      if (!tensor) throw new ServingError('OUTPUT_INVALID', `it did not return its state output ${quote(output)}`);
      // The bytes are copied so that a small state does not keep the whole batch's frame in memory.
      return [output, { ...tensor, name, bytes: Buffer.from(tensor.bytes) }];
    });
    this.state = new Map(entries);
  }
}
