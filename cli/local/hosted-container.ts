import { readdirSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { resolve } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import { TARGET_MODEL_HEADER } from '../../core/base/platform';
import { quote, quoteAll, suggest } from '../../core/base/text';
import { temporaryStorage } from '../../core/files/storage';
import { type Temporary, temporaryFolder } from '../../core/files/temporary';
import { readSettings, variableOf } from '../../core/settings/settings';
import { detectMachine } from '../../runtime/base/machine';
import type { ContainerDefinition } from '../app/definitions';
import { Container, type ContainerReply, indented } from './container';
import { environmentOf } from './environment';
import { ModelCache } from './model-cache';
import { type Circumstances, foreseenObstacle, obstacleBehind } from './obstacles';
import { PlatformError } from './platform-error';

export interface Invocation {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Buffer;
  /** Aborts when the invocation's timeout passes. */
  readonly signal: AbortSignal;
}

export interface HostedContainerOptions {
  /** The shortest name that no other endpoint has, followed for a variant or a component by a slash and its name. */
  readonly name: string;
  readonly definition: ContainerDefinition;
  /** A temporary folder, which the caller removes. */
  readonly scratch: string;
  /** True after an edit, when someone waits for the first response and each worker would import its framework in turn. */
  readonly isReload?: boolean;
  print(line: string): void;
}

interface Instance {
  readonly container: Container;
  readonly cache?: ModelCache;
}

/** One variant or inference component, with one instance that is replaced if it dies. */
export class HostedContainer {
  private instance?: Promise<Instance>;
  private container?: Container;
  private loaded?: Container;
  private cache?: ModelCache;
  private root?: Temporary;
  private readonly requests = new Set<Promise<unknown>>();
  private isStopped = false;
  private foundObstacle?: string;
  private readonly variables: NodeJS.ProcessEnv;
  readonly circumstances: Circumstances;

  constructor(readonly options: HostedContainerOptions) {
    const { name, definition } = options;
    const { variables, unset } = environmentOf(definition);
    this.variables = options.isReload ? { [variableOf('workersOnDemand')]: 'true', ...variables } : variables;
    this.circumstances = { name, definition, unsetVariables: unset };
  }

  /** Whether its models have loaded, and its server is still running. */
  get isReady(): boolean {
    return this.loaded?.isAlive ?? false;
  }

  /** The reason why it cannot run on this machine, or undefined if none is known. A failed start may find one. */
  get obstacle(): string | undefined {
    return this.foundObstacle ?? foreseenObstacle(this.circumstances);
  }

  /** Its archives by TargetModel. A folder is listed anew each time, as a bucket's prefix would be. */
  get archives(): ReadonlyMap<string, string> {
    const { archiveFolder, archives: synthesised } = this.options.definition;
    if (archiveFolder === undefined) return synthesised;
    const paths = readdirSync(archiveFolder, { recursive: true, encoding: 'utf8' });
    const archives = paths.filter((path) => /\.(tar\.gz|tgz)$/.test(path));
    return new Map(archives.map((path) => [path, resolve(archiveFolder, path)]));
  }

  /** The archives that a multi-model endpoint has loaded, least recently used first. */
  get loadedTargets(): string[] {
    return [...(this.cache?.loaded ?? [])];
  }

  /** The private memory of its processes, in MiB. */
  async usedMemoryMib(): Promise<number> {
    const { body } = await (await this.running()).container.send({ method: 'GET', path: '/metrics' });
    return Math.round(Number(/^nv_cpu_memory_used_bytes (\S+)/m.exec(body.toString())?.[1] ?? 0) / 2 ** 20);
  }

  async start(): Promise<void> {
    await this.running();
  }

  /** Loads one archive of a multi-model endpoint without waiting for a call, and throws if that fails. */
  async load(target: string): Promise<void> {
    await (await this.running()).cache?.loadOnce(target, this.archiveOf(target));
  }

  invoke(invocation: Invocation): Promise<ContainerReply> {
    const target = invocation.headers[TARGET_MODEL_HEADER];
    const archive = this.checkTarget(target);
    const request = { ...invocation, method: 'POST' };
    return this.onInstance(invocation, ({ container, cache }) =>
      cache ? cache.invoke(target ?? '', archive, request) : container.send({ ...request, path: '/invocations' }),
    );
  }

  /** Resolves as soon as the container's response headers arrive. */
  stream(invocation: Invocation): Promise<IncomingMessage> {
    if (this.options.definition.isMultiModel) {
      throw PlatformError.validation(
        `Endpoint ${this.options.name} is a multi-model endpoint, and those cannot stream.`,
      );
    }
    this.checkTarget(undefined);
    return this.onInstance(invocation, ({ container }) =>
      container.open({ ...invocation, method: 'POST', path: '/invocations' }),
    );
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.container?.stop();
  }

  /** Stops it once its requests have ended, which on an asynchronous endpoint may take an hour. */
  async retire(): Promise<void> {
    while (this.requests.size > 0) await Promise.allSettled(this.requests);
    await this.stop();
    await this.root?.remove();
  }

  assertRunsHere(): void {
    if (this.obstacle)
      throw PlatformError.validation(`Endpoint ${this.options.name} does not run here: ${this.obstacle}`);
  }

  /** Returns the target's archive, which is '' on an endpoint that has only one. */
  private checkTarget(target: string | undefined): string {
    const { name, definition } = this.options;
    this.assertRunsHere();
    if (definition.isMultiModel) return this.archiveOf(target);
    if (target !== undefined)
      throw PlatformError.validation(`Endpoint ${name} is not a multi-model endpoint, so it takes no TargetModel.`);
    return '';
  }

  private async onInstance<T>({ signal }: Invocation, work: (instance: Instance) => Promise<T>): Promise<T> {
    const request = this.running().then(work);
    this.requests.add(request);
    try {
      return await request;
    } catch (error) {
      if (error instanceof PlatformError) throw error;
      this.assertRunsHere();
      const timedOut = 'Your invocation timed out while waiting for a response from container primary.';
      throw PlatformError.model(0, signal.aborted ? timedOut : `The container gave no response: ${messageOf(error)}`);
    } finally {
      this.requests.delete(request);
    }
  }

  private archiveOf(target: string | undefined): string {
    const { archives } = this;
    const archive = archives.get(target ?? '');
    if (archive) return archive;
    const names = [...archives.keys()];
    throw PlatformError.validation(
      target === undefined
        ? `Endpoint ${this.options.name} is a multi-model endpoint, so it needs a TargetModel; choose from ${quoteAll(names)}`
        : `Could not find model data for TargetModel ${quote(target)}; ${suggest(target, names)}`,
    );
  }

  private running(): Promise<Instance> {
    if (this.container && !this.container.isAlive && !this.isStopped && !this.obstacle) {
      this.options.print('the container has stopped; replacing it');
      this.container = undefined;
      this.instance = undefined;
    }
    this.instance ??= this.launch();
    return this.instance;
  }

  private async launch(): Promise<Instance> {
    const { definition, scratch, print } = this.options;
    const folderIn = (directory: string, prefix: string) =>
      temporaryFolder({ ...temporaryStorage(), directory }, prefix);
    this.root = folderIn(scratch, 'instance-');
    const root = this.root.path;
    if (this.isStopped) throw new ServingError('NOT_READY', 'the emulator is stopping');
    for (const variable of this.circumstances.unsetVariables)
      print(`warn: only a deployment can tell the value of ${variable}; export it to give one`);
    const container = new Container(
      // A multi-model server loads only from under this folder, which also holds the snapshots of unpacked models.
      definition.isMultiModel ? scratch : (this.archives.get('') ?? folderIn(root, 'no-model-').path),
      { ...this.variables, TMPDIR: root },
      print,
    );
    this.container = container;
    await container.ready.catch((error: unknown) => {
      this.noteObstacle(ServingError.from(error));
      throw error;
    });
    this.loaded = container;
    this.cache = definition.isMultiModel ? new ModelCache(container, root, print) : undefined;
    return { container, cache: this.cache };
  }

  private noteObstacle(failure: ServingError): void {
    const machine = { gpus: detectMachine(readSettings({})).gpus, platform: `${process.platform}-${process.arch}` };
    this.foundObstacle = this.isStopped ? undefined : obstacleBehind(failure, this.circumstances, machine);
    if (this.foundObstacle)
      this.options.print(indented(`note: skipped, since ${this.foundObstacle}\n${failure.message}`));
  }
}
