import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { assertLoadable, modelNamed, modelsCalledBy } from '../../core/archive/call-graph';
import type { ArchiveDescription, ModelDescription, ModelVersion } from '../../core/archive/description';
import { sortFindings } from '../../core/checks/preflight';
import { tune } from '../../core/container-tuning';
import { ServingError } from '../../core/errors';
import { describeFinding } from '../../core/findings';
import { quote } from '../../core/text';
import type { Logger } from '../base/logger';
import { EnsembleModel } from '../ensembles/ensemble-model';
import { type Caller, type Model, type Namespace, type Trace, withinTrace } from '../model/model';
import { servedConfig } from '../model/served-config';
import type { Resources } from '../pool/resources';
import { BackendModel } from '../scheduling/backend-model';
import { ActiveCalls } from './active-calls';

export interface ArchiveOptions {
  readonly root: string;
  readonly description: ArchiveDescription;
  readonly entry: ModelDescription;
  /** What to load beside the entry model and its steps. */
  readonly preload: readonly ModelDescription[];
  /** Its name in logs and metrics. Absent where the server holds no other archive. */
  readonly label?: string;
  /** Aborts if the load must be given up. */
  readonly signal?: AbortSignal;
  readonly resources: Resources;
  readonly log: Logger;
}

/** An archive's models, as a namespace of their own: steps and calls never reach into another archive. */
export class LoadedArchive implements Namespace {
  /** Resolves once the entry model and the preloaded ones can answer. A failure leaves nothing running. */
  static async load(options: ArchiveOptions): Promise<LoadedArchive> {
    const { entry, preload, description, log } = options;
    for (const found of description.findings)
      log[found.severity === 'info' ? 'debug' : 'warn']({ event: 'notice', code: found.code }, describeFinding(found));
    const archive = new LoadedArchive(options, [entry, ...preload]);
    options.signal?.addEventListener('abort', () => archive.abandoned.abort(), { once: true });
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
  private readonly loading = new Map<ModelVersion, Promise<Model>>();
  private readonly calls = new ActiveCalls();
  private readonly ready = new Map<ModelVersion, Model>();
  private readonly loneModel?: ModelDescription;
  private readonly abandoned = new AbortController();
  private requestsInFlight = 0;
  private onDrained?: () => void;

  private constructor(
    private readonly options: ArchiveOptions,
    initial: readonly ModelDescription[],
  ) {
    setMaxListeners(0, this.abandoned.signal);
    this.log = options.log;
    this.entryName = options.entry.name;
    this.description = options.description;
    const used = new Set(initial.flatMap((model) => [model, ...modelsCalledBy(options.description, model)]));
    const working = [...used].filter((model) => model.backend !== 'ensemble');
    if (options.label === undefined && working.length === 1 && working[0]?.versions.length === 1)
      this.loneModel = working[0];
  }

  /** Why one of its loaded models cannot answer at present, if one cannot. */
  get outage(): string | undefined {
    for (const { outage, config } of this.ready.values()) if (outage) return `model ${quote(config.name)}: ${outage}`;
    return undefined;
  }

  get loadedModels(): Model[] {
    return [...this.ready.values()];
  }

  findLoaded(name: string, version?: number): Model | undefined {
    return this.ready.get(this.resolve(name, version)[1]);
  }

  /** Finds a model, loading it on first use. With no version, the newest that is served. */
  async find(name: string, version?: number): Promise<Model> {
    const [model, served] = this.resolve(name, version);
    return this.loading.get(served) ?? this.startLoading(model, served);
  }

  async call<T>(
    caller: Caller,
    name: string,
    version: number | undefined,
    work: (model: Model) => Promise<T> | T,
    trace: Trace = { deadline: Number.POSITIVE_INFINITY },
  ): Promise<T> {
    const [, served] = this.resolve(name, version);
    const ready = this.ready.get(served);
    // A model that is still loading can run nothing, so a cycle through it never ends.
    const end = this.calls.begin(caller, { name, version: served.version }, ready?.concurrency ?? 0);
    try {
      return await work(ready ?? (await withinTrace(trace, this.find(name, version))));
    } finally {
      end();
    }
  }

  /** Counts a caller's request, for which `stop` waits until it has left. */
  enter(): this {
    this.requestsInFlight++;
    return this;
  }

  leave(): void {
    if (--this.requestsInFlight === 0) this.onDrained?.();
  }

  async stop(): Promise<void> {
    if (this.requestsInFlight > 0) {
      await new Promise<void>((resolve) => {
        this.onDrained = resolve;
      });
    }
    this.abandoned.abort();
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
    if (this.abandoned.signal.aborted)
      throw new ServingError('MODEL_UNAVAILABLE', `model ${quote(model.name)} is being unloaded`);
    assertLoadable(this.description, model);
    const [loading, startedAt] = [this.loadModel(model, version), performance.now()];
    this.loading.set(version, loading);
    // A later call may try again: the cause may have been a lack of memory or of network.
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

  private async loadModel(model: ModelDescription, version: ModelVersion): Promise<Model> {
    const { root, resources } = this.options;
    const log = this.options.log.child({ model: model.name, version: version.version });
    for (const found of sortFindings(model.findings))
      log.warn({ event: 'notice', code: found.code }, describeFinding(found));
    if (model.backend === 'ensemble') {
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
        isAlone: model === this.loneModel,
        namespace: this,
        archive: this.options.label,
        signal: this.abandoned.signal,
        resources,
        log,
      });
    } catch (error) {
      throw ServingError.from(error, 'LOAD_FAILED').within(`model ${quote(model.name)} failed to load`);
    }
  }
}
