// Serves containers from the user's own files, in place of the archives that synthesis packs.

import { CODE_VARIABLE } from '../../core/base/platform';
import type { Storage } from '../../core/files/storage';
import type { SourcesRecord } from '../../toolchain/packing/sources-record';
import type { StageRequest } from '../../toolchain/packing/stage';
import { listFindings } from '../../toolchain/preflight/report';
import { type ContainerDefinition, containersOf, type EndpointDefinition, withContainers } from '../app/definitions';
import { Source } from './source';

export interface Refreshed {
  /** It is undefined while a source has errors, so that no container gets half of an edit. */
  readonly definition?: EndpointDefinition;
  /** The errors, or else the warnings, as text. It is empty where there are none. */
  readonly report: string;
  /** Whether a model has come, gone or changed its calls, so that the template may no longer fit. */
  readonly needsSynthesis: boolean;
}

export class Sources {
  private readonly known = new Map<string, Source>();
  private wanted = new Set<Source>();

  constructor(private readonly storage: Storage) {}

  get all(): Source[] {
    return [...this.wanted];
  }

  /** Says which endpoints run from now on. Other endpoints' sources are no longer followed. */
  follow(endpoints: readonly EndpointDefinition[]): void {
    this.wanted = new Set(endpoints.flatMap((endpoint) => this.sourcesOf(endpoint)));
  }

  /** Takes a snapshot of whatever has changed in an endpoint's sources. */
  async refresh(endpoint: EndpointDefinition): Promise<Refreshed> {
    const sources = this.sourcesOf(endpoint);
    const outlines = sources.map(({ directory, outline }) => directory && outline);
    for (const source of sources) await source.refresh();
    const findings = sources.flatMap((source) => source.findings);
    const isBroken = sources.some((source) => source.isBroken);
    return {
      definition: isBroken ? undefined : withContainers(endpoint, (container) => this.fromSnapshots(container)),
      report: findings.length > 0 ? listFindings(findings) : '',
      needsSynthesis:
        findings.some(({ code }) => code === 'MODEL_UNKNOWN') ||
        sources.some(({ outline }, index) => outlines[index] !== undefined && outlines[index] !== outline),
    };
  }

  /** Removes the snapshots that none of these containers runs from. */
  async prune(containers: readonly ContainerDefinition[]): Promise<void> {
    const inUse = new Set(
      containers.flatMap(({ archives, environment }) => [...archives.values(), environment[CODE_VARIABLE] ?? '']),
    );
    for (const [key, source] of this.known) {
      await source.prune(inUse, this.wanted.has(source));
      if (!this.wanted.has(source) && !inUse.has(source.directory ?? '')) this.known.delete(key);
    }
  }

  private fromSnapshots({ sources, ...container }: ContainerDefinition): ContainerDefinition {
    if (!sources || container.hasOtherServer) return container;
    const archives = Object.entries(sources.archives).map(
      ([target, request]) => [target, this.of(request).directory ?? ''] as const,
    );
    const code = codeOf(sources).map((request) => [CODE_VARIABLE, this.of(request).directory]);
    return {
      ...container,
      archives: new Map(archives),
      environment: { ...container.environment, ...Object.fromEntries(code) },
    };
  }

  private sourcesOf(endpoint: EndpointDefinition): Source[] {
    const records = containersOf(endpoint).flatMap(({ sources, hasOtherServer }) =>
      sources && !hasOtherServer ? sources : [],
    );
    return records
      .flatMap((record) => [...Object.values(record.archives), ...codeOf(record)])
      .map((request) => this.of(request));
  }

  private of(request: StageRequest): Source {
    const key = JSON.stringify({ ...request, isPackingSkipped: undefined });
    const source = this.known.get(key) ?? new Source(request, this.storage);
    this.known.set(key, source);
    return source;
  }
}

function codeOf({ codeFolder }: SourcesRecord): StageRequest[] {
  return codeFolder ? [{ path: codeFolder, isOpaque: true }] : [];
}
