import { readdirSync, statSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { resolve } from 'node:path';
import { assertExists } from '../../core/archive/unpack';
import { messageOf, ServingError } from '../../core/base/errors';
import { TARGET_MODEL_HEADER } from '../../core/base/platform';
import { quote, quoteAll, suggest } from '../../core/base/text';
import { temporaryStorage } from '../../core/files/storage';
import { temporaryFolder } from '../../core/files/temporary';
import { readSettings } from '../../core/settings/settings';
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
  /** A local copy of its models: an archive or folder, or for a multi-model endpoint a folder of archives. */
  readonly modelPath?: string;
  /** A local copy of code that the endpoint downloads from a bucket. */
  readonly codePath?: string;
  /** A temporary folder, which the caller removes. */
  readonly scratch: string;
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
  private isStopped = false;
  private foundObstacle?: string;
  private readonly variables: NodeJS.ProcessEnv;
  readonly circumstances: Circumstances;

  constructor(readonly options: HostedContainerOptions) {
    const { name, modelPath, codePath, definition } = options;
    const { variables, unset } = environmentOf(definition, codePath);
    this.variables = variables;
    this.circumstances = { name, definition, unsetVariables: unset };
    if (modelPath === undefined) return;
    assertExists(modelPath);
    if (definition.isMultiModel && !statSync(modelPath).isDirectory()) {
      throw new ServingError(
        'USAGE',
        `${name} is a multi-model endpoint, so --model must give a folder of .tar.gz archives`,
      );
    }
  }

  /** Whether its models have loaded, and its server is still running. */
  get isReady(): boolean {
    return this.loaded?.isAlive ?? false;
  }

  /** The reason why it cannot run on this machine, or undefined if none is known. A failed start may find one. */
  get obstacle(): string | undefined {
    return this.foundObstacle ?? foreseenObstacle(this.circumstances, this.options.modelPath !== undefined);
  }

  /** Its archives by TargetModel. A folder is listed anew each time, as a bucket's prefix would be. */
  get archives(): ReadonlyMap<string, string> {
    const { modelPath, definition } = this.options;
    if (modelPath === undefined) return definition.archives;
    if (!definition.isMultiModel) return new Map([['', resolve(modelPath)]]);
    const paths = readdirSync(modelPath, { recursive: true, encoding: 'utf8' });
    const archives = paths.filter((path) => /\.(tar\.gz|tgz)$/.test(path));
    return new Map(archives.map((path) => [path, resolve(modelPath, path)]));
  }

  /** The private memory of its processes, in MiB. */
  async usedMemoryMib(): Promise<number> {
    const { body } = await (await this.running()).container.send({ method: 'GET', path: '/metrics' });
    return Math.round(Number(/^nv_cpu_memory_used_bytes (\S+)/m.exec(body.toString())?.[1] ?? 0) / 2 ** 20);
  }

  async start(): Promise<void> {
    await this.running();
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
    try {
      return await work(await this.running());
    } catch (error) {
      if (error instanceof PlatformError) throw error;
      this.assertRunsHere();
      const timedOut = 'Your invocation timed out while waiting for a response from container primary.';
      throw PlatformError.model(0, signal.aborted ? timedOut : `The container gave no response: ${messageOf(error)}`);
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
      temporaryFolder({ ...temporaryStorage(), directory }, prefix).path;
    const root = folderIn(scratch, 'instance-');
    if (this.isStopped) throw new ServingError('NOT_READY', 'the emulator is stopping');
    for (const variable of this.circumstances.unsetVariables)
      print(`warn: only a deployment can tell the value of ${variable}; export it to give one`);
    const container = new Container(
      definition.isMultiModel ? root : (this.archives.get('') ?? folderIn(root, 'no-model-')),
      { ...this.variables, TMPDIR: root },
      print,
    );
    this.container = container;
    await container.ready.catch((error: unknown) => {
      this.noteObstacle(ServingError.from(error));
      throw error;
    });
    this.loaded = container;
    return { container, cache: definition.isMultiModel ? new ModelCache(container, root, print) : undefined };
  }

  private noteObstacle(failure: ServingError): void {
    const machine = { gpus: detectMachine(readSettings({})).gpus, platform: `${process.platform}-${process.arch}` };
    this.foundObstacle = this.isStopped ? undefined : obstacleBehind(failure, this.circumstances, machine);
    if (this.foundObstacle)
      this.options.print(indented(`note: skipped, since ${this.foundObstacle}\n${failure.message}`));
  }
}
