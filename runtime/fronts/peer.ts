import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import { type ErrorData, ServingError } from '../../core/base/errors';

type Method = (...args: never[]) => unknown;
type Api<T> = Record<keyof T, Method>;

interface Invocation {
  readonly id: number;
  readonly name: string;
  readonly args: readonly unknown[];
}

interface Result {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: ErrorData;
}

/** Calls the methods of the process at the other end of Node's IPC channel, which may call those of `local`. */
export class Peer<Local extends Api<Local>, Remote extends Api<Remote>> {
  private readonly pending = new Map<number, (result: Omit<Result, 'id'>) => void>();
  /** The ids of the latest calls with a socket, oldest first. */
  private readonly passes: number[] = [];
  private lastId = 0;
  private failure?: ErrorData;

  constructor(
    private readonly channel: Pick<ChildProcess, 'on' | 'send'>,
    private readonly local: Local,
  ) {
    channel.on('message', (message: Invocation | Result, socket) => {
      if ('name' in message) void this.perform(message, socket);
      else this.settle(message);
    });
  }

  call<Name extends keyof Remote>(
    name: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return this.invoke(name, args) as Promise<Awaited<ReturnType<Remote[Name]>>>;
  }

  /** Calls a method, which must return at once, with a socket. That stays open here too. */
  async pass(name: keyof Remote, socket: Socket): Promise<void> {
    await this.invoke(name, [], socket);
  }

  /** Fails the calls that are waiting, and all later ones. */
  close(reason: string): void {
    this.failure = { code: 'INTERNAL', message: reason };
    for (const settle of this.pending.values()) settle({ error: this.failure });
  }

  private invoke(name: keyof Remote, args: readonly unknown[], socket?: Socket): Promise<unknown> {
    if (this.failure) return Promise.reject(ServingError.fromData(this.failure));
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      this.send({ id, name: String(name), args }, socket);
      if (socket) this.passes.push(id);
      this.pending.set(id, ({ value, error }) => {
        this.pending.delete(id);
        if (error) reject(ServingError.fromData(error));
        else resolve(value);
      });
    });
  }

  private settle(result: Result): void {
    this.pending.get(result.id)?.(result);
    // Node drops a message whose socket the receiver has no descriptor for, and only a later result shows that.
    while (this.passes[0] !== undefined && this.passes[0] <= result.id)
      this.pending.get(this.passes.shift() as number)?.({ error: { code: 'INTERNAL', message: 'it did not arrive' } });
  }

  private async perform({ id, name, args }: Invocation, socket: unknown): Promise<void> {
    try {
      const value: unknown = await Reflect.apply(this.local[name as keyof Local], this.local, socket ? [socket] : args);
      this.send({ id, value });
    } catch (error) {
      this.send({ id, error: ServingError.from(error).toData() });
    }
  }

  private send(message: Invocation | Result, socket?: Socket): void {
    // A failure is ignored, because it means that the other process has died, and its exit gives the reason.
    this.channel.send(message, socket, { keepOpen: true }, () => {});
  }
}
