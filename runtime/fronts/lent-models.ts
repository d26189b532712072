import type { Duplex } from 'node:stream';
import { type ModelResponse, withTensors } from '../tensors/inference';
import { Lease } from '../tensors/lease';
import type { SharedMemory } from '../tensors/shared-memory';
import type { Answer, Run, ToMain } from './messages';
import type { Offers } from './offers';
import { TensorLink } from './tensor-link';

/** The main front process's side of running the requests of an extra one. `BorrowedModels` is the other. */
export class LentModels {
  private readonly link: TensorLink<Answer, ToMain>;
  /** The context of each open call, by its number. */
  private readonly contexts: ({ isCancelled: boolean } | undefined)[] = [];

  constructor(
    socket: Duplex,
    memory: SharedMemory | undefined,
    private readonly offers: Offers,
  ) {
    this.link = new TensorLink(socket, memory, (message) => {
      if (message.kind === 'run') void this.run(message);
      else this.cancel(message.call);
    });
  }

  /** Drops the requests of a process that has ended. */
  close(): void {
    for (const call of this.contexts.keys()) this.cancel(call);
    this.link.close();
  }

  private cancel(call: number): void {
    const context = this.contexts[call];
    if (context) context.isCancelled = true;
  }

  private async run(run: Run): Promise<void> {
    const { call, address, tensors, outputs, sequence } = run;
    const [context, lease] = [{ deadline: performance.now() + run.limitMs, isCancelled: false }, new Lease()];
    const answer = (kind: Answer['kind'], response?: ModelResponse, error?: Answer['error']) =>
      this.link.send({ kind, call, tensors: response?.tensors ?? [], parameters: response?.parameters, error });
    this.contexts[call] = context;
    lease.keep(tensors);
    try {
      const model = this.offers.modelAt(address);
      // A response that nothing follows waits for the call to end, so that the two share a message.
      let last: ModelResponse | undefined;
      await model.run(withTensors(run, tensors, outputs, sequence, lease), context, (response) => {
        if (model.isDecoupled || response.parameters?.[':more']) answer('more', response);
        else last = response;
      });
      answer(last ? 'last' : 'end', last);
    } catch (error) {
      answer('end', undefined, this.offers.explain(address, error).toData());
    } finally {
      this.contexts[call] = undefined;
      lease.release();
    }
  }
}
