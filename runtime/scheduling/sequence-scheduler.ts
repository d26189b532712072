import type { ModelConfig, SequenceBatching } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import { Job, MAX_TIMER_MS } from '../model/job';
import { isFree, type Slot, type WorkerPool } from '../pool/worker-pool';
import type { SequenceMark } from '../tensors/inference';
import { type Batchable, decideBatch } from './batching';
import { Sequence, type Turn } from './sequence';
import type { SequenceInputs } from './sequence-inputs';

const DEFAULT_IDLE_MICROSECONDS = 1_000_000;

/** Triton's sequence batcher. `direct` gives each sequence a fixed row of a batch, and `oldest` batches across them. */
export class SequenceScheduler {
  /** Every sequence that has not finished, in order of arrival. */
  private readonly sequences = new Set<Sequence>();
  /** Those that still take requests. One leaves when its last request arrives, so that its id can be used again. */
  private readonly byKey = new Map<string, Sequence>();
  private readonly seatsPerWorker: number;
  private batchTimer?: NodeJS.Timeout;
  private lastAutomaticId = 0;

  constructor(
    private readonly config: ModelConfig,
    private readonly batching: SequenceBatching,
    private readonly inputs: SequenceInputs,
    private readonly pool: WorkerPool,
  ) {
    this.seatsPerWorker = batching.oldest?.max_candidate_sequences || Math.max(config.max_batch_size, 1);
    pool.onChange = () => this.dispatch();
  }

  submit(job: Job): void {
    try {
      const mark = this.markOf(job);
      const sequence = this.sequenceFor(mark);
      const turn = { job, request: job.request, mark };
      const { emit } = job;
      job.emit = (answer) => {
        sequence.remember(answer);
        emit(answer);
      };
      if (this.batching.iterative_sequence) job.onReschedule = () => this.repeat(sequence, turn);
      // A model may keep one request's stream open until later ones arrive, unless those need a state from it.
      if (this.batching.state.length === 0) job.onReleased = () => this.finishTurn(sequence, turn);
      void job.ended().then((error) => this.finishTurn(sequence, turn, error));
      clearTimeout(sequence.idleTimer);
      sequence.turns.push(turn);
      if (this.isLast(turn)) this.byKey.delete(sequence.key);
      this.dispatch();
    } catch (error) {
      job.end(ServingError.from(error));
    }
  }

  private markOf({ request, rows }: Job): SequenceMark {
    if (rows !== 1) throw invalid(`a request of a sequence must have one row, got ${rows}`);
    const mark = this.batching.iterative_sequence
      ? {
          idIsText: false,
          ...request.sequence,
          id: request.sequence?.id || String(++this.lastAutomaticId),
          start: true,
          end: false,
        }
      : request.sequence;
    if (!mark?.id)
      throw invalid('it keeps sequences, so each request needs a sequence_id parameter that is not 0 or empty');
    // This throws for an id that the model's control tensor cannot hold.
    this.inputs.controls(mark);
    return mark;
  }

  private sequenceFor({ id, idIsText, start }: SequenceMark): Sequence {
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
  private isLast({ mark }: Turn): boolean {
    return mark.end || this.batching.iterative_sequence;
  }

  private repeat(sequence: Sequence, turn: Turn): void {
    sequence.turns.unshift({ ...turn, mark: { ...turn.mark, start: false } });
    sequence.running = undefined;
  }

  private finishTurn(sequence: Sequence, turn: Turn, error?: ServingError): void {
    const index = sequence.turns.findIndex(({ job }) => job === turn.job);
    if (index >= 0) sequence.turns.splice(index, 1);
    else if (sequence.running === turn.job) sequence.running = undefined;
    else return;
    // Going on without a request that never ran, or whose state was never read, would give later ones wrong answers.
    const wasAbandoned = index >= 0 || error?.code === 'CANCELLED' || error?.code === 'TIMEOUT';
    if (wasAbandoned || this.isLast(turn)) this.drop(sequence, 'an earlier request of the sequence did not finish');
    else if (sequence.turns.length === 0 && this.sequences.has(sequence)) {
      const expire = () => {
        this.drop(sequence, '');
        this.dispatch();
      };
      sequence.idleTimer = setTimeout(expire, Math.min(this.idleMs, MAX_TIMER_MS)).unref();
    }
    this.dispatch();
  }

  /** Frees the sequence's seat, and fails any requests that it still has. */
  private drop(sequence: Sequence, reason: string): void {
    clearTimeout(sequence.idleTimer);
    this.sequences.delete(sequence);
    if (this.byKey.get(sequence.key) === sequence) this.byKey.delete(sequence.key);
    for (const { job } of sequence.turns.splice(0))
      job.end(new ServingError('MODEL_UNAVAILABLE', `${reason}; start it again`));
  }

  private dispatch(): void {
    clearTimeout(this.batchTimer);
    const waits = [...this.assignSeats()].flatMap(([slot, seated]) =>
      isFree(slot) ? (this.feed(slot, seated) ?? []) : [],
    );
    if (waits.length > 0) this.batchTimer = setTimeout(() => this.dispatch(), Math.min(...waits));
  }

  /** Gives waiting sequences a seat on the worker that has the fewest, and returns each worker's sequences. */
  private assignSeats(): Map<Slot, Sequence[]> {
    const { outage } = this.pool;
    const seated = new Map(
      this.pool.slots.filter(({ runner }) => runner?.worker.isAlive).map((slot): [Slot, Sequence[]] => [slot, []]),
    );
    const waiting: Sequence[] = [];
    for (const sequence of this.sequences) {
      const { seat } = sequence;
      if (outage) this.drop(sequence, outage);
      else if (!seat) waiting.push(sequence);
      else if (seat.runner.worker.isAlive) seated.get(seat.slot)?.push(sequence);
      else this.restartOrDrop(sequence, waiting);
    }
    for (const sequence of waiting) {
      const [slot, others] = [...seated].sort(([, a], [, b]) => a.length - b.length)[0] ?? [];
      if (!slot?.runner || !others || others.length >= this.seatsPerWorker) break;
      let row = 0;
      while (others.some(({ seat }) => seat?.row === row)) row++;
      sequence.seat = { slot, row, runner: slot.runner };
      others.push(sequence);
    }
    return seated;
  }

  /** What the model remembered of a sequence went with its worker, so only one that is about to start can go on. */
  private restartOrDrop(sequence: Sequence, waiting: Sequence[]): void {
    if (sequence.turns[0]?.mark.start && !sequence.running) {
      sequence.seat = undefined;
      waiting.push(sequence);
    } else this.drop(sequence, "the sequence's worker died");
  }

  /** Runs a batch on a free worker. Returns how long to wait instead, if the batch should grow first. */
  private feed(slot: Slot, seated: readonly Sequence[]): number | undefined {
    const ready = seated
      .flatMap((sequence): (Batchable & { sequence: Sequence })[] => {
        const { next } = sequence;
        return next ? [{ ...next, sequence }] : [];
      })
      .sort((a, b) => a.queuedAt - b.queuedAt);
    if (ready.length === 0) return undefined;

    const { oldest } = this.batching;
    if (!oldest) {
      const alike = ready.filter(({ signature }) => signature === ready[0]?.signature);
      this.pool.run(slot, this.byRow(alike.map(({ sequence }) => sequence)));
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

  /** A batch in which each sequence has its own row. The rows between are filled, if the model can tell them apart. */
  private byRow(sequences: readonly Sequence[]): Job[] {
    const jobs = new Map(sequences.map((sequence) => [sequence.seat?.row ?? 0, sequence.begin().job]));
    if (!this.inputs.marksEmptyRows) return [...jobs].sort(([a], [b]) => a - b).map(([, job]) => job);
    const [pattern] = [...jobs.values()] as [Job];
    const emptyRow = () =>
      new Job(this.config, this.inputs.emptyRowLike(pattern.request), { deadline: pattern.trace.deadline }, () => {});
    return Array.from({ length: Math.max(...jobs.keys()) + 1 }, (_, row) => jobs.get(row) ?? emptyRow());
  }
}

function invalid(message: string): ServingError {
  return new ServingError('SEQUENCE_INVALID', message);
}
