import type { Duplex } from 'node:stream';
import { ServingError } from '../../core/base/errors';
import type { ListEntry } from '../base/linked-list';
import { Numbered } from '../base/numbered';
import { Sweeper } from '../base/sweeper';
import { Statistics } from '../metrics/statistics';
import type { Emit, Model, RequestContext } from '../model/model';
import type { Resources } from '../pool/resources';
import type { ModelRequest } from '../tensors/inference';
import { handOver, type Lease } from '../tensors/lease';
import type { Answer, ModelAddress, ModelFacts, ToMain } from './messages';
import { TensorLink } from './tensor-link';

interface OpenCall {
  number: number;
  readonly context: RequestContext;
  readonly lease?: Lease;
  /** This is cleared once it has thrown, which ends the call for its caller. */
  emit?: Emit;
  watch?: ListEntry;
  resolve(): void;
  reject(error: unknown): void;
}

/** An extra front process's side of running requests on the models of the main one. `LentModels` is the other. */
export class BorrowedModels {
  private readonly link: TensorLink<ToMain, Answer>;
  private readonly models = new WeakSet<Model>();
  private readonly calls = new Numbered<OpenCall>();
  private readonly sweeper = new Sweeper<OpenCall>((call) => call.context.isCancelled && this.cancel(call));

  constructor(
    socket: Duplex,
    private readonly resources: Resources,
  ) {
    this.link = new TensorLink(socket, resources.sharedMemory, (answer) => this.receive(answer));
  }

  /** The main front process checks the model's requests, enforces their deadlines and counts them. */
  modelAt(address: ModelAddress, { config, isDecoupled, labels }: ModelFacts): Model {
    const model: Model = {
      version: address.version,
      config,
      isDecoupled,
      outage: undefined,
      concurrency: Number.POSITIVE_INFINITY,
      mayBeCopied: false,
      statistics: new Statistics(),
      run: (request, context, emit) => this.run(address, request, context, emit),
      labelsOf: (output) => labels.get(output) ?? [],
      stop: async () => {},
    };
    this.models.add(model);
    return model;
  }

  has(model: Model): boolean {
    return this.models.has(model);
  }

  private run(address: ModelAddress, request: ModelRequest, context: RequestContext, emit: Emit): Promise<void> {
    return new Promise((resolve, reject) => {
      const { id, tensors, outputs, parameters, sequence, priority, timeoutMicroseconds, lease } = request;
      for (const { shared } of tensors) shared?.assertHeld();
      const call: OpenCall = { number: 0, context, lease, emit, watch: undefined, resolve, reject };
      call.number = this.calls.add(call);
      call.watch = this.sweeper.add(call);
      this.link.send({
        kind: 'run',
        call: call.number,
        address,
        limitMs: Math.ceil(context.deadline - performance.now()),
        id,
        tensors,
        outputs,
        parameters,
        sequence,
        priority,
        timeoutMicroseconds,
      });
    });
  }

  private receive({ kind, call: number, tensors, parameters, error }: Answer): void {
    const call = kind === 'more' ? this.calls.get(number) : this.calls.remove(number);
    if (!call) return;
    try {
      if (kind !== 'end') call.emit?.({ tensors: handOver(tensors, call.lease), parameters });
    } catch (cause) {
      call.emit = undefined;
      call.reject(cause);
      if (kind === 'more') this.cancel(call);
    }
    if (kind === 'more') {
      // Each response of a stream restarts the timeout, as it has in the main front process.
      call.context.deadline = performance.now() + this.resources.timeoutMs;
      return;
    }
    call.watch?.remove();
    if (error) call.reject(ServingError.fromData(error));
    else call.resolve();
  }

  /** The call keeps its number until the main front process has ended it. */
  private cancel(call: OpenCall): void {
    call.watch?.remove();
    this.link.send({ kind: 'cancel', call: call.number, tensors: [] });
  }
}
