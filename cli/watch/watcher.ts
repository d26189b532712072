// `smserve local --watch`. It polls, which works alike on every file system and with editors that save by renaming.

import { dirname, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/base/errors';
import type { Storage } from '../../core/files/storage';
import { temporaryFolder } from '../../core/files/temporary';
import { requireEndpoints } from '../app/assembly';
import type { EndpointDefinition } from '../app/definitions';
import { indented } from '../local/container';
import type { Fleet } from '../local/fleet';
import { AppFiles } from './app-files';
import { CdkApp } from './cdk-app';
import { Sources } from './sources';

const POLL_MS = 150;

/** Looking for changes takes at most about this share of the time, however many files there are. */
const POLLING_SHARE = 0.2;

export class Watcher {
  private readonly sources: Sources;
  private readonly app?: CdkApp;
  private readonly appFiles: AppFiles;
  private endpoints: ReadonlyMap<string, EndpointDefinition> = new Map();
  private needsSynthesis = true;
  private changedAppFile?: string;
  /** The last thing that was said of each endpoint's files, so that it is not repeated at another's edit. */
  private readonly reports = new Map<string, string>();

  constructor(
    private readonly fleet: Fleet,
    private readonly assembly: string,
    command: string | undefined,
    private readonly storage: Storage,
  ) {
    this.sources = new Sources(storage);
    this.app = CdkApp.find(command ? process.cwd() : dirname(resolve(assembly)), command);
    this.appFiles = new AppFiles(this.app?.project ?? assembly);
  }

  /** It throws if the app cannot be synthesised, since there is then nothing to follow. */
  async start(): Promise<void> {
    if (!this.app)
      console.log(
        `note: no cdk.json lies beside ${this.assembly}, so after an edit to the app, synthesise it yourself or give --app`,
      );
    await this.appFiles.changed([]);
    await this.synthesise();
    await this.refresh();
  }

  async run(): Promise<never> {
    void this.pollApp();
    for (;;) {
      const startedAt = performance.now();
      const isEdited = this.sources.all.some((source) => source.hasChanged);
      const pause = Math.max(POLL_MS, (performance.now() - startedAt) / POLLING_SHARE);
      if (isEdited || this.changedAppFile)
        await this.update().catch((error: unknown) => console.log(indented(`error: ${messageOf(error)}`)));
      else await sleep(pause);
    }
  }

  /** A project may hold a large data set, so it is listed at a pace of its own. */
  private async pollApp(): Promise<never> {
    for (;;) {
      const startedAt = performance.now();
      const [changed] = await this.appFiles.changed(this.sources.all.flatMap(({ paths }) => paths));
      this.changedAppFile ??= changed;
      await sleep(Math.max(POLL_MS, (performance.now() - startedAt) / POLLING_SHARE));
    }
  }

  private async update(): Promise<void> {
    await this.untilQuiet();
    const file = this.changedAppFile;
    this.changedAppFile = undefined;
    if (file) this.needsSynthesis = true;
    else await this.refresh();
    if (!this.needsSynthesis) return;
    console.log(
      `${file ? `${relative('', file)} has changed` : 'The models have changed'}; ${this.app ? 'synthesising' : 'reading the app again'}`,
    );
    const isRead = await this.synthesise().then(
      () => true,
      (error: unknown) => void console.log(indented(`error: ${messageOf(error)}\nThe endpoints stay as they were.`)),
    );
    await this.refresh(true);
    if (isRead) console.log('The endpoints follow the app.');
  }

  /** An editor writes a file in steps, and an export takes longer still. */
  private async untilQuiet(): Promise<void> {
    const stateOf = () => this.sources.all.map(({ state }) => state).join();
    for (let last: string | undefined, state = stateOf(); state !== last; [last, state] = [state, stateOf()])
      await sleep(POLL_MS / 2);
  }

  private async synthesise(): Promise<void> {
    // The app's own cdk.out stays as it is, so that it can still be deployed.
    const outdir = temporaryFolder(this.storage, 'cdk-out-');
    try {
      await this.app?.synthesise(outdir.path);
      this.endpoints = this.fleet.choose(requireEndpoints(this.app ? outdir.path : this.assembly));
    } finally {
      await outdir.remove();
    }
    this.sources.follow([...this.endpoints.values()]);
    this.needsSynthesis = false;
  }

  /** Replaces each endpoint whose files have changed. `isFinal` is set where no further synthesis is to come. */
  private async refresh(isFinal = false): Promise<void> {
    for (const [name, endpoint] of this.endpoints) {
      const { definition, report, needsSynthesis } = await this.sources.refresh(endpoint);
      if (needsSynthesis && !isFinal && this.app) {
        this.needsSynthesis = true;
        continue;
      }
      const outcome = definition
        ? ''
        : `\n${this.fleet.has(name) ? 'The last good model still answers.' : 'It starts once that is mended.'}`;
      if (report && report !== this.reports.get(name)) console.log(`[${name}] ${indented(report + outcome)}`);
      this.reports.set(name, report);
      if (definition) await this.fleet.replace(name, definition);
    }
    await this.sources.prune(this.fleet.containers);
  }
}
