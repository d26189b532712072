import { randomUUID } from 'node:crypto';
import { createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/base/errors';
import { MEMORY_SHARE_FOR_WORKERS, variableOf } from '../../core/settings/settings';
import type { Logger } from '../base/logger';
import type { Connections } from '../http/connections';
import type { Resources } from '../pool/resources';
import type { LoadedArchive } from '../repository/loaded-archive';
import { FrontProcess } from './front-process';
import type { FrontSetup } from './messages';
import { Offers, type Registration } from './offers';
import { watchSaturation } from './saturation';

/** One front thread keeps about this many vCPUs busy with the cheapest real models. docs/performance.md has the figures. */
const VCPUS_PER_FRONT = 4;

/** One alone would only move the work, and each costs memory for as long as the server runs. */
const AUTOMATIC_COUNT = { min: 2, max: 16 };

/** The room that each needs for itself, its requests and its first workers. */
const BYTES_PER_FRONT = 2 ** 29;

const CHECK_INTERVAL_MS = 1000;
const RESTART_DELAY_MS = { first: 1000, max: 60_000 };

/**
 * Spreads the front process's work on a large instance. The main front process still accepts every connection, and
 * hands each to an extra one in turn. docs/architecture.md says what runs where.
 */
export class ExtraFronts {
  private readonly offers = new Offers();
  private readonly running = new Set<FrontProcess>();
  private readonly stopping = new AbortController();
  private readonly socketPath = `\0smserve-${randomUUID()}`;
  private turn = 0;
  private firstStarts = 0;

  constructor(
    private readonly resources: Resources,
    private readonly connections: Connections,
    private readonly log: Logger,
  ) {}

  /** Lets the extra front processes serve an archive until it stops. */
  offer(archive: LoadedArchive, registration?: Registration): void {
    const offer = this.offers.add(archive, registration);
    // A process that fails to take the offer forwards the archive's requests instead.
    for (const { peer } of this.running) peer.call('offer', offer).catch(() => {});
    archive.beforeStop = async () => {
      // A process that starts meanwhile is offered the archive too.
      const asked = new Set<FrontProcess>();
      for (let left = [...this.running]; left.length > 0; left = [...this.running].filter((each) => !asked.has(each))) {
        for (const each of left) asked.add(each);
        await Promise.allSettled(left.map(({ peer }) => peer.call('withdraw', offer.id)));
      }
      this.offers.remove(offer.id);
    };
  }

  /** Starts as many as the setting asks for. Without one, they start when requests saturate this process. */
  async start(countRequests: () => number): Promise<void> {
    const { settings, machine, memory } = this.resources;
    if (process.platform !== 'linux') {
      if (settings.extraFronts) this.log.warn({ event: 'notice' }, `${variableOf('extraFronts')} works only on Linux`);
      return;
    }
    if (settings.extraFronts !== undefined) return this.spread(settings.extraFronts, 'as set');
    const wanted = Math.min(Math.floor(machine.vcpus / VCPUS_PER_FRONT), AUTOMATIC_COUNT.max);
    if (wanted < AUTOMATIC_COUNT.min) return;
    watchSaturation(countRequests, () => {
      const spareBytes = memory.freeBytes - memory.limitBytes * (1 - MEMORY_SHARE_FOR_WORKERS);
      const count = Math.min(wanted, Math.floor(spareBytes / BYTES_PER_FRONT));
      if (count >= AUTOMATIC_COUNT.min) void this.spread(count, 'because one cannot keep up with the requests');
      return count >= AUTOMATIC_COUNT.min;
    });
  }

  /** Brings the server's metrics up to date. A process that hangs is not waited for. */
  async collect(): Promise<void> {
    if (this.running.size === 0) return;
    const collected = Promise.all([...this.running].map((each) => each.collect()));
    await Promise.race([collected, sleep(CHECK_INTERVAL_MS, undefined, { ref: false })]);
  }

  /** Resolves once their connections have had their responses. None is started afterwards. */
  async drain(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.running].map((each) => each.drain()));
    await this.collect();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.running].map((each) => each.stop('was stopped with the server')));
  }

  /** Resolves once each has started, or has failed to for the first time. */
  private async spread(count: number, why: string): Promise<void> {
    if (count === 0 || this.stopping.signal.aborted) return;
    const { resources, connections, socketPath } = this;
    this.log.info({ event: 'spreading', fronts: count }, `starting extra front processes, ${count} in all, ${why}`);
    createServer({ allowHalfOpen: true }, (socket) => connections.serve(socket))
      .on('error', (error) => this.log.warn(`a forwarded request was lost: ${messageOf(error)}`))
      .listen(socketPath);
    connections.onAccepted = (socket) => this.handOver(socket);
    setInterval(() => {
      for (const each of this.running) each.check();
    }, CHECK_INTERVAL_MS).unref();
    const machine = { ...resources.machine, vcpus: Math.ceil(resources.machine.vcpus / count) };
    const setups = Array.from({ length: count }, (_, index): FrontSetup => {
      const region = resources.sharedMemory?.setAside(count);
      return { front: index + 1, count, settings: resources.settings, machine, region, socketPath };
    });
    this.firstStarts = count;
    await Promise.all(setups.map((setup) => new Promise<void>((onStart) => void this.keepRunning(setup, onStart))));
  }

  private async keepRunning(setup: FrontSetup, onStart: () => void): Promise<void> {
    const { signal } = this.stopping;
    for (let [attempt, failures] = [0, 0]; !signal.aborted; attempt++) {
      const startedAt = performance.now();
      const started = await this.startOne(setup).catch((error: unknown) => `did not start: ${messageOf(error)}`);
      if (attempt === 0) this.firstStarts--;
      if (attempt === 0 || typeof started !== 'string') this.rebalance();
      onStart();
      const reason = typeof started === 'string' ? started : await started.ended;
      if (signal.aborted) return;
      failures = performance.now() - startedAt < RESTART_DELAY_MS.max ? failures + 1 : 1;
      this.log.error({ front: setup.front }, `an extra front process ${reason}`);
      const delayMs = Math.min(RESTART_DELAY_MS.first * 2 ** (failures - 1), RESTART_DELAY_MS.max);
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  private async startOne(setup: FrontSetup): Promise<FrontProcess> {
    const front = new FrontProcess(setup, this.resources, this.offers);
    this.running.add(front);
    void front.ended.then(() => this.running.delete(front));
    try {
      // The first call shows that the process has started, where a multi-model endpoint has no archive to offer it.
      await Promise.all([front.peer.call('shed'), ...this.offers.all.map((offer) => front.peer.call('offer', offer))]);
    } catch (error) {
      await front.stop('did not start');
      throw error;
    }
    front.isServing = !this.stopping.signal.aborted;
    this.log.info({ event: 'front', front: setup.front, pid: front.pid }, 'an extra front process is serving');
    return front;
  }

  /** Has all clients connect again, so that the processes that serve get equal shares of them. */
  private rebalance(): void {
    if (this.firstStarts > 0) return;
    this.connections.shed();
    for (const { peer } of this.running) peer.call('shed').catch(() => {});
  }

  private handOver(socket: Socket): void {
    const takers = this.firstStarts > 0 ? [] : [...this.running].filter((each) => each.takesConnections);
    const taker = takers[this.turn++ % takers.length];
    const serveHere = () => this.connections.serve(socket);
    // The socket is kept until the other process has it, so that the death of that one loses no new connection.
    if (taker) taker.peer.pass('serve', socket).then(() => socket.destroy(), serveHere);
    else serveHere();
  }
}
