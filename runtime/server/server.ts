import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type OpenedModel, openEmptyModel, openModel } from '../../core/archive/unpack';
import { ServingError } from '../../core/base/errors';
import { megabytes, plural } from '../../core/base/text';
import { selectOrThrow } from '../../core/checks/check-archive';
import { downloadVariableOf } from '../../core/formats/registry';
import { choiceOfVariables } from '../../core/serving/call-graph';
import { readImageSettings } from '../../core/settings/image-settings';
import { type Settings, unusedFrameworkVariables } from '../../core/settings/settings';
import { readTritonFlags } from '../../core/triton/variables';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import type { Logger } from '../base/logger';
import { detectMachine } from '../base/machine';
import { ExtraFronts } from '../fronts/extra-fronts';
import { createApp } from '../http/app';
import { Invoker, type Router } from '../http/invoke';
import { Listener } from '../http/listener';
import { addMultiModelRoutes } from '../http/multi-model';
import { addSingleModelRoutes } from '../http/single-model';
import { addV2Routes } from '../http/v2';
import { Resources } from '../pool/resources';
import { ArchiveReader } from '../repository/archive-reader';
import { ArchiveRegistry } from '../repository/archive-registry';
import { LoadedArchive } from '../repository/loaded-archive';
import { SharedMemory } from '../tensors/shared-memory';

const MODEL_FOLDER = '/opt/ml/model';

/** SageMaker sends SIGKILL 30 seconds after SIGTERM. */
const SHUTDOWN_LIMIT_MS = 28_000;

/** After this long, the models that have no request left are unloaded, whatever other callers and models are doing. */
const DRAIN_LIMIT_MS = 20_000;

/**
 * The front process, which accepts requests and schedules them but runs no model itself. This class manages its
 * lifecycle: listening, loading the models, and shutting down without dropping a request.
 */
export class Server {
  private readonly listener: Listener;
  private readonly resources: Resources;
  private readonly invoker: Invoker;
  private readonly fronts: ExtraFronts;
  private readonly reader: ArchiveReader;
  private readonly path: string;
  private readonly registry?: ArchiveRegistry;
  private opened?: OpenedModel;
  private archive?: LoadedArchive;

  constructor(
    path: string | undefined,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {
    this.path = resolve(path ?? (settings.multiModel ? '/opt/ml/models' : MODEL_FOLDER));
    const [machine, { sharedMemoryMb = Number.POSITIVE_INFINITY }] = [detectMachine(settings), settings];
    const sharedMemory = SharedMemory.open(machine.memoryBytes, sharedMemoryMb * 2 ** 20);
    this.resources = new Resources(settings, machine, log, sharedMemory);
    this.reader = new ArchiveReader(this.resources, log);
    this.invoker = new Invoker(this.resources, log);
    const [{ metrics }, { invoker }] = [this.resources, this];
    let modeRouter: Router;
    const router: Router = (path) => modeRouter(path);
    const app = createApp(settings, log, { router, invoker });
    this.listener = new Listener(app, { router, invoker });
    this.fronts = new ExtraFronts(this.resources, this.listener.connections, log);
    const collect = () => this.fronts.collect();
    app.get('/metrics', () => collect().then(() => metrics.render()));
    setInterval(() => metrics.logTotals(), settings.metricsSeconds * 1000).unref();
    if (settings.multiModel) {
      const registry = new ArchiveRegistry(this.path, this.reader, this.resources, log);
      registry.onLoad = ({ archive, name }) => this.fronts.offer(archive, { name, explain: registry.explain });
      this.registry = registry;
      modeRouter = addMultiModelRoutes(app, registry, invoker, log);
    } else {
      const getArchive = (): LoadedArchive => {
        if (!this.archive) throw new ServingError('NOT_READY', 'the models are still loading');
        return this.archive;
      };
      const [sagemakerRouter, v2Router] = [
        addSingleModelRoutes(app, getArchive, settings.inferenceType),
        addV2Routes(app, getArchive, invoker, collect),
      ];
      modeRouter = (path) => sagemakerRouter(path) ?? v2Router(path);
    }
  }

  /** Listens before it loads the models, so that health checks get a response in the meantime. */
  async start(): Promise<void> {
    const { host } = this.settings;
    const port = await this.listener.open(host, this.settings.port);
    const { vcpus, memoryBytes, gpus } = this.resources.machine;
    this.log.info(
      { event: 'listening', host, port, vcpus, gpus, memoryBytes },
      `listening on ${host}:${port} with ${plural(vcpus, 'vCPU')}, ${plural(gpus, 'GPU')} and ${megabytes(memoryBytes)}`,
    );
    for (const unused of [...readTritonFlags(process.env).unused, ...unusedFrameworkVariables(process.env)])
      this.log.warn({ event: 'notice' }, `${unused} has no effect here`);
    if (gpus === 0 && readImageSettings(BUNDLE_DIRECTORY)?.hasGpu)
      this.log.warn({ event: 'notice' }, 'this is the CUDA image, and it finds no device; give docker run --gpus all');
    if (!this.registry) {
      this.archive = await this.loadArchive();
      this.fronts.offer(this.archive);
    }
    await this.fronts.start(() => this.invoker.count);
    // This is logged at any log level, because `smserve local` reads the port from it.
    this.log
      .child({}, { level: 'info' })
      .info({ event: 'ready', port, defaultModel: this.archive?.entryName }, 'ready');
  }

  /** Finishes the requests in flight, unloads the models, and leaves no process or temporary file behind. */
  async stop(): Promise<void> {
    const stopGracefully = async () => {
      const drained = this.listener.close(() => this.fronts.drain());
      await Promise.race([drained, sleep(DRAIN_LIMIT_MS, undefined, { ref: false })]);
      await Promise.all([drained, (this.registry ?? this.archive)?.stop()]);
    };
    await Promise.race([stopGracefully(), sleep(SHUTDOWN_LIMIT_MS, undefined, { ref: false })]);
    await Promise.all([this.fronts.stop(), this.resources.processes.killAll()]);
    await Promise.all([this.opened?.close(), this.reader.close()]);
  }

  private async loadArchive(): Promise<LoadedArchive> {
    const { settings, resources, log } = this;
    // SageMaker may mount nothing for a container that has no model data, because its variables name a download.
    const hasNoArchive = this.path === MODEL_FOLDER && !existsSync(this.path) && downloadVariableOf(settings);
    this.opened = await (hasNoArchive ? openEmptyModel() : openModel(this.path));
    const root = this.opened.directory;
    const description = await this.reader.describe(root);
    resources.threads.stopIdle();
    const { entry, preload } = selectOrThrow(description, choiceOfVariables(process.env));
    return LoadedArchive.load({ root, description, entry, preload, resources, log });
  }
}
