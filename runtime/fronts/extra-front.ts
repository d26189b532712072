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
import type { ExtraFrontApi, FrontSetup, MainFrontApi, Offer, Report } from './messages';
import { Peer } from './peer';

/** The inside of an extra front process. It serves inference requests, and forwards all others to the main one. */
export class ExtraFront implements ExtraFrontApi {
  private readonly main: Peer<ExtraFrontApi, MainFrontApi>;
  private readonly resources: Resources;
  private readonly borrowed: BorrowedModels;
  private readonly connections: Connections;
  private readonly loads = new Map<number, { readonly name?: string; readonly loading: Promise<LoadedArchive> }>();
  /** The archives that are being served, by SageMaker's name. That of a single-model endpoint has none. */
  private readonly served = new Map<string | undefined, { readonly id: number; readonly archive: LoadedArchive }>();

  constructor(
    channel: ConstructorParameters<typeof Peer>[0],
    { front, settings, machine, region, socketPath }: FrontSetup,
    private readonly log: Logger,
  ) {
    this.main = new Peer<ExtraFrontApi, MainFrontApi>(channel, this);
    this.resources = new Resources(settings, machine, log, region && new SharedMemory(SHARED_MEMORY_FD, region), {
      number: front,
      applyMetric: (update) => this.main.call('applyMetric', update),
    });
    this.borrowed = new BorrowedModels(new Socket({ fd: CHANNEL_FD }), this.resources);
    const router = settings.multiModel ? this.multiModelRouter() : this.singleModelRouter();
    const invoker = new Invoker(this.resources, log);
    const services = { router, invoker };
    const server = createNodeServer(settings, services, (request, response) =>
      forward(socketPath, request, response, invoker),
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
    const loading = LoadedArchive.load({ ...contents, borrow, resources: this.resources, log });
    this.loads.set(id, { name, loading });
    const archive = await loading;
    if (this.loads.has(id)) this.served.set(name, { id, archive });
  }

  async withdraw(id: number): Promise<void> {
    const load = this.loads.get(id);
    if (!load) return;
    this.loads.delete(id);
    this.served.delete(load.name);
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
    const copies = only?.archive.loadedModels.filter(({ mayBeCopied }) => mayBeCopied) ?? [];
    const models = copies.map(({ config, version, statistics }) => ({
      address: { offer: only?.id ?? 0, name: config.name, version },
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
