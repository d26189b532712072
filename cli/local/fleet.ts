import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ContainerDefinition, EndpointDefinition } from '../app/definitions';
import { EndpointDirectory } from '../app/directory';
import { shellWord } from '../shared/shell-word';
import { type Choices, chooseEndpoints } from './choices';
import { indented } from './container';
import { LocalEndpoint } from './endpoint';
import { HostedContainer } from './hosted-container';
import { PlatformError } from './platform-error';
import { startEndpoint } from './start-endpoint';

export interface FleetOptions extends Choices {
  readonly cold?: boolean;
  /** A temporary folder, which the caller removes. */
  readonly scratch: string;
  /** It is called for each endpoint that has started. */
  announce(endpoint: LocalEndpoint): Promise<void>;
}

/** The endpoints that run, each under the shortest name that finds it. */
export class Fleet {
  private directory = new EndpointDirectory([]);
  private chosen: ReadonlyMap<string, EndpointDefinition> = new Map();
  private readonly byName = new Map<string, LocalEndpoint>();
  private readonly starting = new Map<string, LocalEndpoint>();
  /** Every container that may have a process: those that serve, those that start, and those that finish their requests. */
  private readonly hosted = new Set<HostedContainer>();
  /** The definition of each endpoint that last failed to start, which is not worth a second try. */
  private readonly failed = new Map<string, EndpointDefinition>();

  constructor(private readonly options: FleetOptions) {}

  get endpoints(): LocalEndpoint[] {
    return [...this.chosen.keys()].flatMap((name) => this.byName.get(name) ?? []);
  }

  get leftOut(): string[] {
    return this.directory.definitions
      .map((each) => this.directory.nameOf(each))
      .filter((name) => !this.chosen.has(name));
  }

  get containers(): ContainerDefinition[] {
    return [...this.hosted].map(({ options }) => options.definition);
  }

  /** Takes an app's endpoints, and returns those that are to run, by name. Any other that runs is stopped. */
  choose(definitions: readonly EndpointDefinition[]): ReadonlyMap<string, EndpointDefinition> {
    const directory = new EndpointDirectory(definitions);
    [this.chosen, this.directory] = [chooseEndpoints(directory, this.options), directory];
    for (const endpoints of [this.byName, this.starting])
      for (const name of endpoints.keys()) if (!this.chosen.has(name)) endpoints.delete(name);
    this.retireUnused();
    return this.chosen;
  }

  /** Finds an endpoint by a caller's name for it. It throws what SageMaker would answer. */
  named(given: string): LocalEndpoint {
    const definition = this.directory.find(given);
    if (!definition) throw PlatformError.validation(this.directory.explainMissing(given));
    const name = this.directory.nameOf(definition);
    const endpoint = this.byName.get(name);
    if (endpoint) return endpoint;
    const reason = this.chosen.has(name)
      ? 'is not in service; see what smserve local has printed'
      : `was left out; start smserve local with --only ${shellWord(name)} too`;
    throw PlatformError.validation(`Endpoint ${quote(given)} ${reason}.`);
  }

  /** Starts an endpoint, and throws if it is broken. Until then, any older one of that name goes on serving. It returns false if a newer one took its place first. */
  async start(name: string, definition: EndpointDefinition): Promise<boolean> {
    const old = this.byName.get(name);
    const endpoint = new LocalEndpoint({
      name,
      definition,
      isCold: this.options.cold ?? false,
      host: this.hostBeside(old),
    });
    this.starting.set(name, endpoint);
    this.retireUnused();
    const isWanted = () => this.starting.get(name) === endpoint;
    try {
      await startEndpoint(endpoint, old);
      if (!isWanted()) return false;
      this.byName.set(name, endpoint);
    } catch (error) {
      if (isWanted()) throw error;
      return false;
    } finally {
      if (isWanted()) this.starting.delete(name);
      this.retireUnused();
    }
    await this.options.announce(endpoint);
    return true;
  }

  /** Starts an endpoint anew if its definition has changed, and prints how that went. A newer one cancels it. */
  async replace(name: string, definition: EndpointDefinition): Promise<void> {
    const old = this.byName.get(name);
    if (isDeepStrictEqual(this.starting.get(name)?.options.definition, definition)) return;
    if ([old?.options.definition, this.failed.get(name)].some((each) => isDeepStrictEqual(each, definition))) {
      this.starting.delete(name);
      this.retireUnused();
      return;
    }
    const startedAt = performance.now();
    try {
      if (!(await this.start(name, definition))) return;
      console.log(
        `[${name}] ${old ? 'reloaded' : 'started'} in ${((performance.now() - startedAt) / 1000).toFixed(1)} s`,
      );
    } catch (error) {
      this.failed.set(name, definition);
      console.log(`[${name}] ${indented(`error: ${messageOf(error)}\n${this.outcomeOfFailure(name)}`)}`);
    }
  }

  outcomeOfFailure(name: string): string {
    return this.byName.has(name) ? 'The last good model still answers.' : 'It starts once that is mended.';
  }

  async stop(): Promise<void> {
    this.starting.clear();
    await Promise.all([...this.hosted].map((container) => container.stop()));
  }

  /** A variant or a component that has not changed keeps its container. */
  private hostBeside(old: LocalEndpoint | undefined): LocalEndpoint['options']['host'] {
    const reusable = new Set(old?.parts.map(({ container }) => container));
    return (name, definition) => {
      const same = [...reusable].find(
        ({ options }) => options.name === name && isDeepStrictEqual(options.definition, definition),
      );
      if (same && reusable.delete(same)) return same;
      const print = (line: string) => console.log(`[${name}] ${line}`);
      const { scratch } = this.options;
      const container = new HostedContainer({ name, definition, scratch, isReload: old !== undefined, print });
      this.hosted.add(container);
      return container;
    };
  }

  private retireUnused(): void {
    const used = [...this.byName.values(), ...this.starting.values()].flatMap(({ containers }) => containers);
    for (const container of this.hosted)
      if (!used.includes(container)) void container.retire().then(() => this.hosted.delete(container));
  }
}
