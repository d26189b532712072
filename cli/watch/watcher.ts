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
  private readonly replacements = new Set<Promise<unknown>>();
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

  /** Follows edits from now on, and resolves once every endpoint has started or failed to. */
  async start(): Promise<void> {
    if (!this.app)
      console.log(
        `note: no cdk.json lies beside ${this.assembly}, so after an edit to the app, synthesise it yourself or give --app`,
      );
    await this.appFiles.takeAsItIs();
    // With neither an app nor an assembly, no edit could mend anything.
    await (this.app ? this.trySynthesis() : this.synthesise());
    await this.refresh(true);
    void this.poll(() => this.appFiles.look(this.sources.all.flatMap(({ paths }) => paths)));
    void this.poll(
      () => this.sources.all.some((source) => source.hasChanged) || this.appFiles.hasChanged,
      () => this.update(),
    );
    await this.untilSettled();
  }

  /** A project may hold a large data set, so each kind of look takes its own pace. */
  private async poll(look: () => unknown, act?: () => Promise<void>): Promise<never> {
    for (;;) {
      const startedAt = performance.now();
      const isFound = await look();
      if (isFound && act) await act().catch((error: unknown) => console.log(indented(`error: ${messageOf(error)}`)));
      else await sleep(Math.max(POLL_MS, (performance.now() - startedAt) / POLLING_SHARE));
    }
  }

  private async update(): Promise<void> {
    await this.untilQuiet();
    const [file] = this.appFiles.takeChanges();
    if (file) this.needsSynthesis = true;
    else await this.refresh(false);
    if (!this.needsSynthesis) return;
    const cause = file ? `${relative('', file)} has changed` : 'The models have changed';
    console.log(`${cause}; ${this.app ? 'synthesising' : 'reading the app again'}`);
    const isRead = await this.trySynthesis();
    await this.refresh(true);
    if (isRead) void this.untilSettled().then(() => console.log('The endpoints follow the app.'));
  }

  private async untilSettled(): Promise<void> {
    while (this.replacements.size > 0) await Promise.all(this.replacements);
  }

  private async trySynthesis(): Promise<boolean> {
    const failure = await this.appFiles.during(() => this.synthesise().then(() => undefined, messageOf));
    this.appFiles.followNamedIn(failure ?? '');
    if (failure !== undefined)
      console.log(indented(`error: ${failure}\nThe endpoints stay as they were until that is mended.`));
    return failure === undefined;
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
  private async refresh(isFinal: boolean): Promise<void> {
    for (const [name, endpoint] of this.endpoints) {
      const { definition, report, needsSynthesis } = await this.sources.refresh(endpoint);
      if (needsSynthesis && !isFinal && this.app) {
        this.needsSynthesis = true;
        continue;
      }
      const outcome = definition ? '' : `\n${this.fleet.outcomeOfFailure(name)}`;
      if (report && report !== this.reports.get(name)) console.log(`[${name}] ${indented(report + outcome)}`);
      this.reports.set(name, report);
      if (!definition) continue;
      // A load may hang, and the edit that mends it must still be seen.
      const replacement: Promise<unknown> = this.fleet
        .replace(name, definition)
        .then(() => this.replacements.delete(replacement));
      this.replacements.add(replacement);
    }
    await this.sources.prune(this.fleet.containers);
  }
}
