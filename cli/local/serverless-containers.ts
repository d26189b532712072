import type { HostedContainer } from './hosted-container';
import { PlatformError } from './platform-error';

/** A serverless endpoint's containers. Each gets one request at a time, and a request that finds none idle starts another. */
export class ServerlessContainers {
  readonly all: HostedContainer[];
  private readonly idle: HostedContainer[];

  constructor(
    private readonly first: HostedContainer,
    private readonly maxConcurrency: number,
    private readonly another: () => HostedContainer,
  ) {
    this.all = [first];
    this.idle = [first];
  }

  async withOne<T>(work: (container: HostedContainer) => Promise<T>): Promise<T> {
    const container = this.idle.pop() ?? this.add();
    try {
      return await work(container);
    } finally {
      this.idle.push(container);
    }
  }

  private add(): HostedContainer {
    const { all, maxConcurrency, first } = this;
    if (all.length >= maxConcurrency)
      throw PlatformError.throttling(
        `The endpoint ${first.options.name} is at its maxConcurrency of ${maxConcurrency}.`,
      );
    const container = this.another();
    all.push(container);
    return container;
  }
}
