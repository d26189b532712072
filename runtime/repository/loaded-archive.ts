import { once, setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { describeFinding } from '../../core/base/findings';
import { quote } from '../../core/base/text';
import { sortFindings } from '../../core/checks/check-archive';
import { isEnsemble } from '../../core/formats/registry';
import type { ArchiveDescription, ModelDescription, ModelVersion } from '../../core/model/description';
import { assertLoadable, modelNamed, modelsCalledBy } from '../../core/serving/call-graph';
import { tune } from '../../core/serving/tuning';
import type { Logger } from '../base/logger';
import { EnsembleModel } from '../ensembles/ensemble-model';
import { type Caller, type Model, type Namespace, type RequestContext, waitForLoad } from '../model/model';
import { servedConfig } from '../model/served-config';
import type { Resources } from '../pool/resources';
import { BackendModel } from '../scheduling/backend-model';
import { ActiveCalls } from './active-calls';

export interface ArchiveContents {
  readonly root: string;
  readonly description: ArchiveDescription;
  readonly entry: ModelDescription;
  /** The models to load at once, in addition to the entry model and its steps. */
  readonly preload: readonly ModelDescription[];
  /** The archive's name in logs and metrics. It is absent on a single-model endpoint. */
  readonly label?: string;
}

/** Gives a model that another process has loaded, or undefined for one that this process should load too. */
export type Borrow = (name: string, version: number) => Promise<Model | undefined>;

export interface ArchiveOptions extends ArchiveContents {
  /** This is set in an extra front process. The main one has then logged the archive's findings. */
  readonly borrow?: Borrow;
  /** Aborting this signal cancels the load. */
  readonly signal?: AbortSignal;
  readonly resources: Resources;
  readonly log: Logger;
}

export function beingUnloaded({ name }: { readonly name: string }): ServingError {
  return new ServingError('MODEL_UNAVAILABLE', `model ${quote(name)} is being unloaded`);
}

/** An archive's models, as a namespace of their own: steps and calls never reach into another archive. */
export class LoadedArchive implements Namespace {
  /** Resolves once the entry model and the preloaded ones are ready. A failure leaves nothing running. */
  static async load(options: ArchiveOptions): Promise<LoadedArchive> {
    const { entry, preload, description, log } = options;
    for (const found of options.borrow ? [] : description.findings)
      log[found.severity === 'info' ? 'debug' : 'warn']({ event: 'notice', code: found.code }, describeFinding(found));
    const archive = new LoadedArchive(options, [entry, ...preload]);
    options.signal?.addEventListener('abort', () => archive.stopping.abort(), { once: true });
    try {
      await Promise.all(
        [entry, ...preload].flatMap(({ name, versions }) => [
          archive.find(name),
          ...versions.map(({ version }) => archive.find(name, version)),
        ]),
      );
      return archive;
    } catch (error) {
      await archive.stop();
      throw error;
    }
  }

  readonly log: Logger;
  readonly entryName: string;
  readonly description: ArchiveDescription;
  /** `stop` first waits for this, so that other processes can finish their requests. */
  beforeStop?: () => Promise<void>;
  private readonly loading = new Map<ModelVersion, Promise<Model>>();
  private readonly calls = new ActiveCalls();
  private readonly ready = new Map<ModelVersion, Model>();
  private readonly onlyModel?: ModelDescription;
  private readonly stopping = new AbortController();
  private requestsInFlight = 0;
  private onDrained?: () => void;

  private constructor(
    private readonly options: ArchiveOptions,
    initial: readonly ModelDescription[],
  ) {
    setMaxListeners(0, this.stopping.signal);
    this.log = options.log;
    this.entryName = options.entry.name;
    this.description = options.description;
    const used = new Set(initial.flatMap((model) => [model, ...modelsCalledBy(options.description, model)]));
    const backendModels = [...used].filter((model) => !isEnsemble(model));
    if (options.label === undefined && backendModels.length === 1 && backendModels[0]?.versions.length === 1)
      this.onlyModel = backendModels[0];
  }

  /** The reason why one of the loaded models cannot serve requests, or undefined if all are healthy. */
  get outage(): string | undefined {
    for (const { outage, config } of this.ready.values()) if (outage) return `model ${quote(config.name)}: ${outage}`;
    return undefined;
  }

  get contents(): ArchiveContents {
    const { root, description, entry, preload, label } = this.options;
    return { root, description, entry, preload, label };
  }

  get loadedModels(): Model[] {
    return [...this.ready.values()];
  }

  findLoaded(name: string, version?: number): Model | undefined {
    return this.ready.get(this.resolve(name, version)[1]);
  }

  /** Finds a model, loading it on first use. Without a version, it returns the newest that is served. */
  async find(name: string, version?: number): Promise<Model> {
    const [model, served] = this.resolve(name, version);
    return this.loading.get(served) ?? this.startLoading(model, served);
  }

  async call<T>(
    caller: Caller,
    name: string,
    version: number | undefined,
    work: (model: Model) => Promise<T> | T,
    context: RequestContext = { deadline: Number.POSITIVE_INFINITY },
  ): Promise<T> {
    const [, served] = this.resolve(name, version);
    const ready = this.ready.get(served);
    // A model that is still loading has a concurrency of 0, because a cycle through it could never finish.
    const end = this.calls.begin(caller, { name, version: served.version }, ready?.concurrency ?? 0);
    try {
      return await work(ready ?? (await waitForLoad(context, this.find(name, version))));
    } finally {
      end();
    }
  }

  /** Registers a request in flight. `stop` waits until `leave` has been called for each. */
  enter(): this {
    this.requestsInFlight++;
    return this;
  }

  leave(): void {
    if (--this.requestsInFlight === 0) this.onDrained?.();
  }

  async stop(): Promise<void> {
    await this.beforeStop?.();
    if (this.requestsInFlight > 0) {
      await new Promise<void>((resolve) => {
        this.onDrained = resolve;
      });
    }
    this.stopping.abort();
    await Promise.allSettled(this.loading.values());
    await Promise.all(this.loadedModels.map((model) => model.stop()));
    const { resources, label } = this.options;
    for (const model of this.loadedModels) resources.metrics.forget(model);
    if (label !== undefined) resources.metrics.custom.forget(label);
  }

  private resolve(name: string, version: number | undefined): [ModelDescription, ModelVersion] {
    const model = modelNamed(this.description, name, 'the call');
    if (model.problem) throw ServingError.fromData(model.problem);
    const served =
      version === undefined ? model.versions.at(-1) : model.versions.find((each) => each.version === version);
    if (served) return [model, served];
    const versions = model.versions.map((each) => each.version).join(', ');
    throw new ServingError(
      'MODEL_NOT_FOUND',
      `model ${quote(name)} does not serve version ${version}; its version_policy serves ${versions}`,
    );
  }

  private startLoading(model: ModelDescription, version: ModelVersion): Promise<Model> {
    if (this.stopping.signal.aborted) throw beingUnloaded(model);
    assertLoadable(this.description, model);
    const [loading, startedAt] = [this.loadModel(model, version), performance.now()];
    this.loading.set(version, loading);
    // A failed load is forgotten so that a later request can retry, since memory or the network may have been the
    // cause.
    loading.then(
      (loaded) => {
        loaded.statistics.loadSeconds = (performance.now() - startedAt) / 1000;
        this.options.resources.metrics.watch(loaded, this.options.label);
        this.ready.set(version, loaded);
      },
      () => this.loading.delete(version),
    );
    return loading;
  }

  /** The other process cancels its load only after this one has stopped, so this one must not wait for it. */
  private unlessStopped<T>(model: ModelDescription, waiting: Promise<T>): Promise<T> {
    const stopped = once(this.stopping.signal, 'abort').then(() => Promise.reject(beingUnloaded(model)));
    return Promise.race([waiting, stopped]);
  }

  private async loadModel(model: ModelDescription, version: ModelVersion): Promise<Model> {
    const { root, resources, borrow } = this.options;
    const borrowed = borrow && (await this.unlessStopped(model, borrow(model.name, version.version)));
    if (borrowed) return borrowed;
    const log = this.options.log.child({ model: model.name, version: version.version });
    for (const found of borrow ? [] : sortFindings(model.findings))
      log[found.code.endsWith('_CHOSEN') ? 'info' : 'warn'](
        { event: 'notice', code: found.code },
        describeFinding(found),
      );
    if (isEnsemble(model)) {
      const ensemble = await EnsembleModel.load(
        servedConfig(model, version, []),
        version.version,
        join(root, model.directory),
        this,
      );
      log.info({ event: 'loaded', backend: 'ensemble', steps: model.calls }, `ensemble of ${model.calls.join(', ')}`);
      return ensemble;
    }
    try {
      return await BackendModel.load({
        ...tune(model, resources.settings),
        root,
        version,
        isOnlyModel: model === this.onlyModel,
        namespace: this,
        archive: this.options.label,
        signal: this.stopping.signal,
        resources,
        log,
      });
    } catch (error) {
      throw ServingError.from(error, 'LOAD_FAILED').within(`model ${quote(model.name)} failed to load`);
    }
  }
}
