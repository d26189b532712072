import { ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';
import { LinkedList } from '../base/linked-list';
import type { Logger } from '../base/logger';
import type { Job } from '../model/job';
import { type Caller, infer, type Model, type Namespace } from '../model/model';
import type { ModelResult } from '../tensors/inference';
import type { Call, Reply } from '../workers/messages';
import type { Worker } from '../workers/worker';
import { CallContext } from './call-context';
import type { Resources } from './resources';

/** Serves the calls that the model in one worker makes to other models. */
export class ModelCalls {
  private readonly open = new LinkedList<CallContext>();

  constructor(
    private readonly caller: Caller,
    private readonly worker: Worker,
    private readonly options: { readonly namespace: Namespace; readonly resources: Resources; readonly log: Logger },
  ) {}

  get isIdle(): boolean {
    return this.open.size === 0;
  }

  /** `jobs` are those that the worker has, any of which the call may be for. A failure is sent as the reply. */
  async serve(call: Call, jobs: readonly Job[], respond: (reply: Reply) => void): Promise<void> {
    const { id, model, version, streams } = call;
    const { namespace } = this.options;
    const reply = (parts: ModelResult[], more?: true) => respond({ kind: 'reply', id, parts, more });
    const context = new CallContext(id, jobs, this.options.resources.timeoutMs);
    const entry = this.open.append(context);
    const relay = (response: ModelResult) => {
      if (this.worker.unreadBytes > this.options.resources.settings.maxQueueMb * 2 ** 20) {
        const unread = megabytes(this.worker.unreadBytes);
        throw new ServingError(
          'QUEUE_REFUSED',
          `the calling model has left ${unread} unread; read a stream as it comes`,
        );
      }
      reply([response], true);
    };
    try {
      const request = this.worker.requestOf(call);
      const last = await namespace.call(
        this.caller,
        model,
        version,
        async (target) => {
          if (!streams) return [await infer(target, request, context)];
          await target.run(request, context, relay);
          return [];
        },
        context,
      );
      reply(last);
    } catch (cause) {
      const error = ServingError.from(cause);
      // A cycle is logged here because the calling model's code may swallow the error.
      if (error.code === 'CALL_CYCLE') this.options.log.error({ code: error.code }, error.message);
      reply([{ tensors: [], error: error.toData() }]);
    } finally {
      entry.remove();
    }
  }

  async isReady(model: string, version: number | undefined): Promise<boolean> {
    const { caller } = this;
    if (model === caller.name && (version ?? caller.version) === caller.version) return true;
    const { namespace, resources } = this.options;
    const check = (found: Model) => !found.outage && (resources.extraFront?.isReady(model, found.version) ?? true);
    return namespace.call(caller, model, version, check).catch(() => false);
  }

  /** Cancels the call with this id, or without one, every call. */
  cancel(id?: number): void {
    for (const call of this.open.toArray()) if (id === undefined || call.id === id) call.cancel();
  }
}
