import { join } from 'node:path';
import { assertLoadable, modelNamed, modelsCalledBy } from '../../core/archive/call-graph';
import type { ArchiveDescription, ModelDescription, ModelVersion } from '../../core/archive/description';
import { sortFindings } from '../../core/checks/preflight';
import { tune } from '../../core/container-tuning';
import { ServingError } from '../../core/errors';
import { describeFinding } from '../../core/findings';
import { quote } from '../../core/text';
import type { Logger } from '../logger';
import { ActiveCalls } from './active-calls';
import { BackendModel } from './backend-model';
import { EnsembleModel } from './ensemble-model';
import type { Caller, Model, Namespace } from './model';
import type { Resources } from './resources';
import { servedConfig } from './served-config';

export interface ArchiveOptions {
  readonly root: string;
  readonly description: ArchiveDescription;
  readonly entry: ModelDescription;
  /** What to load beside the entry model and its steps. */
  readonly preload: readonly ModelDescription[];
  /** Whether the server holds no other archive. */
  readonly hasServerToItself: boolean;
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

  readonly entryName: string;
  readonly description: ArchiveDescription;
  private readonly loading = new Map<ModelVersion, Promise<Model>>();
  private readonly calls = new ActiveCalls();
  private readonly ready = new Map<ModelVersion, Model>();
  private readonly loneModel?: ModelDescription;
  private requestsInFlight = 0;
  private onDrained?: () => void;
  private isStopped = false;

  private constructor(
    private readonly options: ArchiveOptions,
    initial: readonly ModelDescription[],
  ) {
    this.entryName = options.entry.name;
    this.description = options.description;
    const used = new Set(initial.flatMap((model) => [model, ...modelsCalledBy(options.description, model)]));
    const working = [...used].filter((model) => model.backend !== 'ensemble');
    if (options.hasServerToItself && working.length === 1 && working[0]?.versions.length === 1)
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
  ): Promise<T> {
    const [, served] = this.resolve(name, version);
    const ready = this.ready.get(served);
    // A model that is still loading can run nothing, so a cycle through it never ends.
    return this.calls.during(caller, { name, version: served.version }, ready?.concurrency ?? 0, async () =>
      work(ready ?? (await this.find(name, version))),
    );
  }

  /** Runs a caller's request, which `stop` then waits for. */
  async serve<T>(work: () => Promise<T>): Promise<T> {
    this.requestsInFlight++;
    try {
      return await work();
    } finally {
      if (--this.requestsInFlight === 0) this.onDrained?.();
    }
  }

  async stop(): Promise<void> {
    if (this.requestsInFlight > 0) {
      await new Promise<void>((resolve) => {
        this.onDrained = resolve;
      });
    }
    this.isStopped = true;
    await Promise.allSettled(this.loading.values());
    await Promise.all(this.loadedModels.map((model) => model.stop()));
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
    if (this.isStopped) throw new ServingError('MODEL_UNAVAILABLE', `model ${quote(model.name)} is being unloaded`);
    assertLoadable(this.description, model);
    const loading = this.loadModel(model, version);
    this.loading.set(version, loading);
    // A later call may try again: the cause may have been a lack of memory or of network.
    loading.then(
      (loaded) => this.ready.set(version, loaded),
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
        resources,
        log,
      });
    } catch (error) {
      throw ServingError.from(error, 'LOAD_FAILED').within(`model ${quote(model.name)} failed to load`);
    }
  }
}
