import { Socket } from 'node:net';
import { ServingError } from '../../core/base/errors';
import { flushLog, type Logger } from '../base/logger';
import { Connections } from '../http/connections';
import { Invoker, type Router } from '../http/invoke';
import { archiveNameIn, archiveRoute } from '../http/multi-model';
import { createNodeServer } from '../http/node-server';
import { invocationsRouter } from '../http/single-model';
import { v2Router } from '../http/v2';
import { Resources } from '../pool/resources';
import { notLoaded } from '../repository/archive-registry';
import { type Borrow, LoadedArchive } from '../repository/loaded-archive';
import { SharedMemory } from '../tensors/shared-memory';
import { CHANNEL_FD, SHARED_MEMORY_FD } from '../workers/messages';
import { BorrowedModels } from './borrowed-models';
import { forward } from './forward';
import type { ExtraFrontApi, FrontSetup, MainFrontApi, ModelAddress, Offer, Report } from './messages';
import { MetricRelay } from './metric-relay';
import { Peer } from './peer';

interface Load {
  readonly name?: string;
  readonly loading: Promise<LoadedArchive>;
  readonly abort: AbortController;
}

/** The inside of an extra front process. It serves inference requests, and forwards all others to the main one. */
export class ExtraFront implements ExtraFrontApi {
  private readonly main: Peer<ExtraFrontApi, MainFrontApi>;
  private readonly resources: Resources;
  private readonly borrowed: BorrowedModels;
  private readonly connections: Connections;
  private readonly loads = new Map<number, Load>();
  /** The archives that are being served, by SageMaker's name. That of a single-model endpoint has none. */
  private readonly served = new Map<string | undefined, { readonly id: number; readonly archive: LoadedArchive }>();

  constructor(
    channel: ConstructorParameters<typeof Peer>[0],
    { front, count, settings, machine, region, socketPath }: FrontSetup,
    private readonly log: Logger,
  ) {
    this.main = new Peer<ExtraFrontApi, MainFrontApi>(channel, this);
    const relay = new MetricRelay((updates) => this.main.call('applyMetrics', updates));
    this.resources = new Resources(settings, machine, log, region && new SharedMemory(SHARED_MEMORY_FD, region), {
      number: front,
      count,
      isReady: (name, version) => this.main.call('isReady', this.addressOf(name, version)),
      applyMetric: (update) => relay.apply(update),
    });
    this.borrowed = new BorrowedModels(new Socket({ fd: CHANNEL_FD }), this.resources);
    const router = settings.multiModel ? this.multiModelRouter() : this.singleModelRouter();
    const invoker = new Invoker(this.resources, log);
    const services = { router, invoker };
    const server = createNodeServer(
      settings,
      services,
      (request, response) => void forward(socketPath, request, response, invoker),
    );
    this.connections = new Connections(server, services);
    // Node starts to enforce a server's timeouts on this event, and this one gets its connections without listening.
    server.emit('listening');
  }

  async offer({ id, name, contents }: Offer): Promise<void> {
    const borrow: Borrow = async (model, version) => {
      const address = { offer: id, name: model, version };
      const facts = await this.main.call('borrow', address);
      return facts && this.borrowed.modelAt(address, facts);
    };
    const log = contents.label === undefined ? this.log : this.log.child({ archive: contents.label });
    const abort = new AbortController();
    const loading = LoadedArchive.load({ ...contents, borrow, signal: abort.signal, resources: this.resources, log });
    this.loads.set(id, { name, loading, abort });
    try {
      const archive = await loading;
      if (!abort.signal.aborted) this.served.set(name, { id, archive });
    } catch (error) {
      if (!abort.signal.aborted) throw error;
    }
  }

  async withdraw(id: number): Promise<void> {
    const load = this.loads.get(id);
    if (!load) return;
    this.loads.delete(id);
    if (!this.served.delete(load.name)) load.abort.abort();
    const archive = await load.loading.catch(() => undefined);
    await archive?.stop();
  }

  serve(socket: Socket): void {
    // Node's HTTP server expects this of its sockets, and one that comes from another process has lost it.
    socket.allowHalfOpen = true;
    this.connections.serve(socket);
  }

  shed(): void {
    this.connections.shed();
  }

  async report(): Promise<Report> {
    const only = this.served.get(undefined);
    const copies = only?.archive.loadedModels.filter((model) => !this.borrowed.has(model)) ?? [];
    const models = copies.map(({ config, version, statistics }) => ({
      address: this.addressOf(config.name, version),
      counts: statistics.take(),
      queued: statistics.countQueued(),
    }));
    return { models, process: await this.resources.metrics.takeCounts(), outage: only?.archive.outage };
  }

  drain(): Promise<void> {
    return this.connections.drain();
  }

  async exit(): Promise<void> {
    await this.resources.processes.killAll();
    await flushLog();
    process.exit(0);
  }

  /** Only the archive of a single-model endpoint has copies here, and it is the only one to be offered. */
  private addressOf(name: string, version: number): ModelAddress {
    const [offer = 0] = this.loads.keys();
    return { offer, name, version };
  }

  private singleModelRouter(): Router {
    const getArchive = () => {
      const archive = this.served.get(undefined)?.archive;
      if (!archive) throw new ServingError('NOT_READY', 'the server is stopping');
      return archive;
    };
    const routers = [
      invocationsRouter(getArchive, this.resources.settings.inferenceType),
      v2Router(getArchive),
    ] as const;
    return (path) => routers[0](path) ?? routers[1](path);
  }

  /** A request for an archive that is not served here is forwarded, since the main front process may just have loaded it. */
  private multiModelRouter(): Router {
    return (path) => {
      const name = archiveNameIn(path);
      if (name === undefined || !this.served.has(name)) return undefined;
      return archiveRoute(name, () => {
        const archive = this.served.get(name)?.archive;
        if (!archive) throw notLoaded(name);
        return archive;
      });
    };
  }
}
