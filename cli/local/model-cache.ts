import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { openModel } from '../../core/archive/unpack';
import { messageOf } from '../../core/base/errors';
import { TARGET_MODEL_HEADER } from '../../core/base/platform';
import { temporaryStorage } from '../../core/files/storage';
import type { Container, ContainerReply, ContainerRequest } from './container';
import { PlatformError } from './platform-error';

const RETRY_MS = 20;

/** Plays SageMaker's part for a multi-model container: it loads an archive on first use, and evicts one on a 507. */
export class ModelCache {
  /** The loaded targets, least recently used first. */
  readonly loaded = new Set<string>();
  private readonly loading = new Map<string, Promise<void>>();
  /** Unpacked archives stay on disk after eviction, as they do on an instance. */
  private readonly folders = new Map<string, string>();
  private readonly running = new Map<string, number>();

  constructor(
    private readonly container: Container,
    private readonly root: string,
    private readonly print: (line: string) => void,
  ) {}

  async invoke(
    target: string,
    archive: string,
    request: Omit<ContainerRequest, 'path'> & { signal: AbortSignal },
  ): Promise<ContainerReply> {
    this.running.set(target, (this.running.get(target) ?? 0) + 1);
    try {
      for (;;) {
        if (!this.loaded.has(target)) await untilAborted(this.loadOnce(target, archive), request.signal, target);
        if (this.loaded.delete(target)) this.loaded.add(target);
        const reply = await this.container.send({ ...request, path: `/models/${keyOf(target)}/invoke` });
        // A 404 means that the archive was evicted while the request was on its way.
        if (reply.status === 404) this.loaded.delete(target);
        const mayRetry = reply.status === 404 || (reply.status === 507 && (await this.evictOtherThan(target)));
        if (!mayRetry) return reply;
      }
    } finally {
      this.running.set(target, (this.running.get(target) ?? 1) - 1);
    }
  }

  /** Whether an archive other than the one being loaded is in the container or on its way in. */
  private get isCrowded(): boolean {
    return this.loaded.size + this.loading.size > 1;
  }

  loadOnce(target: string, archive: string): Promise<void> {
    const loading = this.loading.get(target) ?? this.load(target, archive).finally(() => this.loading.delete(target));
    this.loading.set(target, loading);
    return loading;
  }

  private async load(target: string, archive: string): Promise<void> {
    const url = this.folders.get(target) ?? (await this.unpack(archive));
    this.folders.set(target, url);
    const body = Buffer.from(JSON.stringify({ model_name: keyOf(target), url }));
    const headers = { 'content-type': 'application/json', [TARGET_MODEL_HEADER]: target };
    for (;;) {
      const wasCrowded = this.isCrowded;
      const reply = await this.container.send({ method: 'POST', path: '/models', headers, body });
      if (reply.status === 200 || reply.status === 409) break;
      if (reply.status === 507 && (await this.evictOtherThan(target))) continue;
      // The archive that holds the memory may still be loading or unloading, and so cannot be evicted yet.
      if (reply.status !== 507 || !(wasCrowded || this.isCrowded))
        throw PlatformError.model(reply.status, reply.body.toString());
      await sleep(RETRY_MS);
    }
    this.loaded.add(target);
  }

  private async unpack(archive: string): Promise<string> {
    try {
      return (await openModel(archive, { ...temporaryStorage(), directory: this.root })).directory;
    } catch (error) {
      throw PlatformError.validation(`Failed to extract model data: ${messageOf(error)}`);
    }
  }

  /** Unloads the least recently used archive, and prefers one with no request in flight. */
  private async evictOtherThan(target: string): Promise<boolean> {
    const others = [...this.loaded].filter((name) => name !== target);
    const victim = others.find((name) => !this.running.get(name)) ?? others[0];
    if (victim === undefined) return false;
    this.loaded.delete(victim);
    this.print(`evicting ${victim} to make room for ${target}`);
    await this.container.send({
      method: 'DELETE',
      path: `/models/${keyOf(victim)}`,
      headers: { [TARGET_MODEL_HEADER]: victim },
    });
    return true;
  }
}

/** SageMaker names a model by an opaque key, so the container must not depend on the TargetModel. */
function keyOf(target: string): string {
  return createHash('sha256').update(target).digest('hex').slice(0, 32);
}

/** The client stops waiting at the timeout, while the load continues. */
function untilAborted(loading: Promise<void>, signal: AbortSignal, target: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const giveUp = () =>
      reject(PlatformError.modelNotReady(`Model ${target} is still loading. Wait and try the request again.`));
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp, { once: true });
    loading.then(resolve, reject);
  });
}
