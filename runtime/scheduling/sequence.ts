import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { Job } from '../model/job';
import type { Runner } from '../pool/runner';
import type { Slot } from '../pool/worker-pool';
import type { Answer, ModelRequest, SequenceMark } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import type { Batchable } from './batching';
import type { SequenceInputs } from './sequence-inputs';

/** A request of a sequence that waits for its turn. */
export interface Turn {
  readonly job: Job;
  /** As the caller sent it. */
  readonly request: ModelRequest;
  readonly mark: SequenceMark;
}

/** One caller's run of related requests. They go to one worker, one at a time and in order. */
export class Sequence {
  readonly turns: Turn[] = [];
  /** Its place in the batches of one worker. It has none while it waits for one. */
  seat?: { readonly slot: Slot; readonly row: number; readonly runner: Runner };
  /** The job whose turn it is. */
  running?: Job;
  idleTimer?: NodeJS.Timeout;
  private state: ReadonlyMap<string, RawTensor>;

  constructor(
    readonly key: string,
    private readonly inputs: SequenceInputs,
  ) {
    this.state = inputs.initialState;
  }

  /** How its next request would batch. The state counts, since that may differ in shape between sequences. */
  get next(): Batchable | undefined {
    const [turn] = this.turns;
    if (!turn || this.running) return undefined;
    const state = [...(turn.mark.start ? this.inputs.initialState : this.state).values()];
    return {
      rows: 1,
      queuedAt: turn.job.queuedAt,
      signature: [turn.job.signature, ...state.map(({ shape }) => shape)].join(';'),
    };
  }

  /** Takes the next turn, with its job's request completed by the control tensors and the state. */
  begin(): Turn {
    const turn = this.turns.shift() as Turn;
    const { job, request, mark } = turn;
    this.running = job;
    if (mark.start) this.state = this.inputs.initialState;
    job.request = {
      ...request,
      sequence: mark,
      tensors: [...request.tensors, ...this.inputs.controls(mark), ...this.state.values()],
      outputs: [...new Set([...request.outputs, ...this.state.keys()])],
    };
    return turn;
  }

  /** Keeps the state outputs of an answer for the next request. */
  remember({ tensors }: Answer): void {
    const entries = [...this.state].map(([output, { name }]): [string, RawTensor] => {
      const tensor = tensors.find((candidate) => candidate.name === output);
      if (!tensor) throw new ServingError('OUTPUT_INVALID', `it did not return its state output ${quote(output)}`);
      // A copy, so that a small state does not keep the whole batch's frame in memory.
      return [output, { ...tensor, name, bytes: Buffer.from(tensor.bytes) }];
    });
    this.state = new Map(entries);
  }
}
