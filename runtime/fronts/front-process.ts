import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import { relayRecords } from '../base/logger';
import { exitOf, spawnTethered } from '../base/spawn';
import type { Resources } from '../pool/resources';
import { CHANNEL_FD } from '../workers/messages';
import { LentModels } from './lent-models';
import type { ExtraFrontApi, FrontSetup, MainFrontApi, Report } from './messages';
import type { Offers } from './offers';
import { Peer } from './peer';

/** A process gets no new connections after this many checks in a row without a report, and is killed after that many. */
const MISSED_CHECKS = { passedOver: 2, killed: 10 };

const EXIT_GRACE_MS = 1000;
const OUTPUT_DRAIN_MS = 100;
const MAX_ERROR_OUTPUT = 4000;

/** The main front process's handle of an extra one. */
export class FrontProcess {
  readonly peer: Peer<MainFrontApi, ExtraFrontApi>;
  /** Resolves, with words such as "was killed by SIGKILL", once the process is gone. */
  readonly ended: Promise<string>;
  /** True from when it has loaded its models until it is drained or ends. */
  isServing = false;
  private readonly child: ChildProcess;
  private missedChecks = 0;
  private endReason?: string;
  private lastReport: Report['models'] = [];

  constructor(
    setup: FrontSetup,
    private readonly resources: Resources,
    private readonly offers: Offers,
  ) {
    const { sharedMemory, metrics } = resources;
    this.child = spawnTethered([process.execPath, join(BUNDLE_DIRECTORY, 'extra-front.js')], {
      stdio: ['ignore', 'pipe', 'pipe', 'pipe', sharedMemory?.fd ?? 'ignore', 'ipc'],
      serialization: 'advanced',
    });
    this.child.send(setup, () => {});
    this.peer = new Peer<MainFrontApi, ExtraFrontApi>(this.child, {
      borrow: (address) => offers.borrow(address),
      isReady: (address) => !offers.modelAt(address).outage,
      applyMetrics: (updates) => updates.map((update) => metrics.custom.apply(update)),
    });
    relayRecords(this.child.stdout as Readable);
    this.ended = this.watchExit(new LentModels(this.child.stdio[CHANNEL_FD] as Duplex, sharedMemory, offers));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get takesConnections(): boolean {
    return this.isServing && this.missedChecks < MISSED_CHECKS.passedOver;
  }

  /** Call this at regular times. It replaces a process that hangs. */
  check(): void {
    if (this.missedChecks++ === 0) void this.collect();
    else if (this.missedChecks === MISSED_CHECKS.killed) this.kill('stopped responding');
  }

  /** Adds what the process has counted to the server's metrics. */
  async collect(): Promise<void> {
    const report = await this.peer.call('report').catch(() => undefined);
    if (!report) return;
    this.missedChecks = 0;
    this.resources.metrics.addCounts(report.process);
    for (const { address, counts } of report.models) this.offers.findModel(address)?.statistics.add(counts);
    this.noteQueues(report.models);
    // Health checks look only at the main front process's workers, so nothing else would mend this.
    if (report.outage && this.isServing) void this.retire(`was stopped, because its ${report.outage}`);
  }

  /** Resolves once its connections have had their responses. */
  async drain(): Promise<void> {
    this.isServing = false;
    await this.peer.call('drain').catch(() => {});
  }

  /** Ends the process and its workers, whatever they are doing. */
  async stop(reason: string): Promise<void> {
    this.endReason ??= reason;
    this.peer.call('exit').catch(() => {});
    const timer = setTimeout(() => this.kill(reason), EXIT_GRACE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private async retire(reason: string): Promise<void> {
    await Promise.race([this.drain(), sleep(this.resources.timeoutMs, undefined, { ref: false })]);
    await this.collect();
    await this.stop(reason);
  }

  private kill(reason: string): void {
    this.endReason ??= reason;
    this.child.kill('SIGKILL');
  }

  private noteQueues(models: Report['models']): void {
    const change = (reported: Report['models'], sign: number) => {
      for (const { address, queued } of reported) {
        const statistics = this.offers.findModel(address)?.statistics;
        if (statistics) statistics.queuedElsewhere += sign * queued;
      }
    };
    change(this.lastReport, -1);
    change(models, 1);
    this.lastReport = models;
  }

  private async watchExit(lent: LentModels): Promise<string> {
    const { child } = this;
    let errors = '';
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      errors = (errors + text).slice(-MAX_ERROR_OUTPUT);
    });
    const closed = new Promise((resolve) => child.once('close', resolve));
    this.resources.memory.extraFronts.add(this);
    const exit = await exitOf(child);
    this.isServing = false;
    // Its last messages say which connections it has begun to read, and those cannot be given to another process.
    await Promise.race([closed, sleep(OUTPUT_DRAIN_MS)]);
    const reason = `${this.endReason ?? exit}${errors && `; its last output was:\n${errors.trim()}`}`;
    this.resources.memory.extraFronts.delete(this);
    this.noteQueues([]);
    this.peer.close(`it ${reason}`);
    lent.close();
    return reason;
  }
}
