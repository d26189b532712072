import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ModelConfig, SequenceBatching } from '../../core/config/types';
import { Job, MAX_TIMER_MS } from '../model/job';
import { isFree, type Slot, type WorkerPool } from '../pool/worker-pool';
import type { SequenceInfo } from '../tensors/inference';
import { type Batchable, decideBatch } from './batching';
import { Sequence, type SequenceRequest } from './sequence';
import type { SequenceInputs } from './sequence-inputs';

const DEFAULT_IDLE_MICROSECONDS = 1_000_000;

/** Triton's sequence batcher. `direct` gives each sequence a fixed row of a batch, and `oldest` batches across them. */
export class SequenceScheduler {
  /** Every sequence that has not finished, in order of arrival. */
  private readonly sequences = new Set<Sequence>();
  /**
   * The sequences that still accept requests. One is removed when its last request arrives, so its id can be reused.
   */
  private readonly byKey = new Map<string, Sequence>();
  private readonly maxSequencesPerWorker: number;
  private batchTimer?: NodeJS.Timeout;
  private lastAutomaticId = 0;

  constructor(
    private readonly config: ModelConfig,
    private readonly batching: SequenceBatching,
    private readonly inputs: SequenceInputs,
    private readonly pool: WorkerPool,
  ) {
    this.maxSequencesPerWorker = batching.oldest?.max_candidate_sequences || Math.max(config.max_batch_size, 1);
    pool.onChange = () => this.dispatch();
  }

  submit(job: Job): void {
    try {
      const info = this.sequenceInfoOf(job);
      const sequence = this.sequenceFor(info);
      const entry = { job, request: job.request, info };
      const { emit } = job;
      job.emit = (response) => {
        sequence.saveState(response);
        emit(response);
      };
      if (this.batching.iterative_sequence) job.onReschedule = () => this.reschedule(sequence, entry);
      // A model may keep one request's stream open until later ones arrive, unless those need a state from it.
      if (this.batching.state.length === 0) job.onReleased = () => this.finishRequest(sequence, entry);
      void job.ended().then((error) => this.finishRequest(sequence, entry, error));
      clearTimeout(sequence.idleTimer);
      sequence.queue.push(entry);
      if (this.isLast(entry)) this.byKey.delete(sequence.key);
      this.dispatch();
    } catch (error) {
      job.end(ServingError.from(error));
    }
  }

  private sequenceInfoOf({ request, rows }: Job): SequenceInfo {
    if (rows !== 1) throw invalid(`a request of a sequence must have one row, got ${rows}`);
    const info = this.batching.iterative_sequence
      ? {
          idIsText: false,
          ...request.sequence,
          id: request.sequence?.id || String(++this.lastAutomaticId),
          start: true,
          end: false,
        }
      : request.sequence;
    if (!info?.id)
      throw invalid('it keeps sequences, so each request needs a sequence_id parameter that is not 0 or empty');
    // This throws for an id that the model's control tensor cannot hold.
    this.inputs.controls(info);
    return info;
  }

  private sequenceFor({ id, idIsText, start }: SequenceInfo): Sequence {
    const key = JSON.stringify([id, idIsText]);
    const known = this.byKey.get(key);
    if (known) return known;
    if (!start) {
      throw invalid(
        `sequence ${idIsText ? quote(id) : id} is not running, so its next request must set sequence_start; ` +
          `a sequence ends after ${this.idleMs} ms without a request, when one is abandoned, and when its worker is replaced`,
      );
    }
    const sequence = new Sequence(key, this.inputs);
    this.sequences.add(sequence);
    this.byKey.set(key, sequence);
    return sequence;
  }

  private get idleMs(): number {
    return (this.batching.max_sequence_idle_microseconds || DEFAULT_IDLE_MICROSECONDS) / 1000;
  }

  /** An iterative sequence is one request, run as many times as the model asks. */
  private isLast({ info }: SequenceRequest): boolean {
    return info.end || this.batching.iterative_sequence;
  }

  private reschedule(sequence: Sequence, entry: SequenceRequest): void {
    sequence.queue.unshift({ ...entry, info: { ...entry.info, start: false } });
    sequence.running = undefined;
  }

  private finishRequest(sequence: Sequence, entry: SequenceRequest, error?: ServingError): void {
    const index = sequence.queue.findIndex(({ job }) => job === entry.job);
    if (index >= 0) sequence.queue.splice(index, 1);
    else if (sequence.running === entry.job) sequence.running = undefined;
    else return;
    // A sequence cannot go on after a request that never ran or whose state was lost, since later outputs would be
    // wrong.
    const wasAbandoned = index >= 0 || error?.code === 'CANCELLED' || error?.code === 'TIMEOUT';
    if (wasAbandoned || this.isLast(entry)) this.drop(sequence, 'an earlier request of the sequence did not finish');
    else if (sequence.queue.length === 0 && this.sequences.has(sequence)) {
      const expire = () => {
        this.drop(sequence, '');
        this.dispatch();
      };
      sequence.idleTimer = setTimeout(expire, Math.min(this.idleMs, MAX_TIMER_MS)).unref();
    }
    this.dispatch();
  }

  /** Frees the sequence's row, and fails any requests that it still has queued. */
  private drop(sequence: Sequence, reason: string): void {
    clearTimeout(sequence.idleTimer);
    this.sequences.delete(sequence);
    if (this.byKey.get(sequence.key) === sequence) this.byKey.delete(sequence.key);
    for (const { job } of sequence.queue.splice(0))
      job.end(new ServingError('MODEL_UNAVAILABLE', `${reason}; start it again`));
  }

  private dispatch(): void {
    clearTimeout(this.batchTimer);
    const waits = [...this.assignSequences()].flatMap(([slot, assigned]) =>
      isFree(slot) ? (this.runBatch(slot, assigned) ?? []) : [],
    );
    if (waits.length > 0) this.batchTimer = setTimeout(() => this.dispatch(), Math.min(...waits));
  }

  /** Assigns each waiting sequence to the least loaded worker, and returns the sequences of each worker. */
  private assignSequences(): Map<Slot, Sequence[]> {
    const { outage } = this.pool;
    const assigned = new Map(
      this.pool.slots.filter(({ runner }) => runner?.worker.isAlive).map((slot): [Slot, Sequence[]] => [slot, []]),
    );
    const waiting: Sequence[] = [];
    for (const sequence of this.sequences) {
      const { assignment } = sequence;
      if (outage) this.drop(sequence, outage);
      else if (!assignment) waiting.push(sequence);
      else if (assignment.runner.worker.isAlive) assigned.get(assignment.slot)?.push(sequence);
      else this.restartOrDrop(sequence, waiting);
    }
    for (const sequence of waiting) {
      const [slot, others] = [...assigned].sort(([, a], [, b]) => a.length - b.length)[0] ?? [];
      if (!slot?.runner || !others || others.length >= this.maxSequencesPerWorker) break;
      let row = 0;
      while (others.some(({ assignment }) => assignment?.row === row)) row++;
      sequence.assignment = { slot, row, runner: slot.runner };
      others.push(sequence);
    }
    return assigned;
  }

  /** A sequence's state is lost with its worker, so it can move to another only if its next request is a start. */
  private restartOrDrop(sequence: Sequence, waiting: Sequence[]): void {
    if (sequence.queue[0]?.info.start && !sequence.running) {
      sequence.assignment = undefined;
      waiting.push(sequence);
    } else this.drop(sequence, "the sequence's worker died");
  }

  /** Runs a batch on a free worker. Returns how long to wait instead, if the batch should grow first. */
  private runBatch(slot: Slot, assigned: readonly Sequence[]): number | undefined {
    const ready = assigned
      .flatMap((sequence): (Batchable & { sequence: Sequence })[] => {
        const { next } = sequence;
        return next ? [{ ...next, sequence }] : [];
      })
      .sort((a, b) => a.queuedAt - b.queuedAt);
    if (ready.length === 0) return undefined;

    const { oldest } = this.batching;
    if (!oldest) {
      const compatible = ready.filter(({ signature }) => signature === ready[0]?.signature);
      this.pool.run(slot, this.byRow(compatible.map(({ sequence }) => sequence)));
      return undefined;
    }
    const decision = decideBatch(ready, Math.max(this.config.max_batch_size, 1), oldest, performance.now());
    if ('waitMs' in decision) return decision.waitMs;
    this.pool.run(
      slot,
      ready.slice(0, decision.take).map(({ sequence }) => sequence.begin().job),
    );
    return undefined;
  }

  /** Builds a batch in which each sequence keeps its own row. Gaps are filled if the model can recognise empty rows. */
  private byRow(sequences: readonly Sequence[]): Job[] {
    const jobs = new Map(sequences.map((sequence) => [sequence.assignment?.row ?? 0, sequence.begin().job]));
    if (!this.inputs.marksEmptyRows) return [...jobs].sort(([a], [b]) => a - b).map(([, job]) => job);
    const [template] = [...jobs.values()] as [Job];
    const emptyRow = () =>
      new Job(
        this.config,
        this.inputs.emptyRowLike(template.request),
        { deadline: template.context.deadline },
        () => {},
      );
    return Array.from({ length: Math.max(...jobs.keys()) + 1 }, (_, row) => jobs.get(row) ?? emptyRow());
  }
}

function invalid(message: string): ServingError {
  return new ServingError('SEQUENCE_INVALID', message);
}
