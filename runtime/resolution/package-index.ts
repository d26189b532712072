// Asks a Python package index when each version of a package was released, and whether it has wheels.
import { setTimeout as sleep } from 'node:timers/promises';
import { download } from '../../core/base/download';
import { messageOf } from '../../core/base/errors';
import { isAtLeast } from '../../core/python/versions';

const JSON_TYPE = 'application/vnd.pypi.simple.v1+json';
const [ATTEMPTS, TIMEOUT_MS] = [3, 60_000];

export interface Release {
  readonly version: string;
  /** The day of its first file, as YYYY-MM-DD. Many mirrors do not tell it. */
  readonly day?: string;
  /** Whether it has a wheel for any Python on Linux or macOS. Without one, it is built from source everywhere. */
  readonly hasWheels: boolean;
}

interface IndexFile {
  readonly filename: string;
  readonly 'upload-time'?: string;
}

export class PackageIndex {
  private readonly known = new Map<string, Promise<readonly Release[] | undefined>>();
  private readonly indexes: readonly URL[];

  /** `variables` are uv's, so that both ask the same indexes in the same order. */
  constructor(variables: NodeJS.ProcessEnv) {
    const { UV_INDEX = '', UV_EXTRA_INDEX_URL = '', UV_DEFAULT_INDEX = '' } = variables;
    const written = [...UV_INDEX.split(' '), ...UV_EXTRA_INDEX_URL.split(' '), UV_DEFAULT_INDEX];
    this.indexes = written.flatMap((text) => {
      const [, name = '', address] = /^(?:([\w-]+)=)?(https?:\/\/.+?)\/*$/.exec(text) ?? [];
      if (!address) return [];
      const url = new URL(`${address}/`);
      url.username ||= encodeURIComponent(variables[`UV_INDEX_${name.toUpperCase()}_USERNAME`] ?? '');
      url.password ||= encodeURIComponent(variables[`UV_INDEX_${name.toUpperCase()}_PASSWORD`] ?? '');
      return url;
    });
  }

  /** Oldest first, from the first index that has the package. It is empty if that index lists files only as HTML. */
  releasesOf(name: string): Promise<readonly Release[] | undefined> {
    const releases = this.known.get(name) ?? this.ask(name);
    this.known.set(name, releases);
    return releases;
  }

  private async ask(name: string): Promise<readonly Release[] | undefined> {
    for (const index of this.indexes) {
      const files = await filesAt(new URL(`${name}/`, index));
      if (files) return releasesIn(files);
    }
    return undefined;
  }
}

async function filesAt(url: URL): Promise<readonly IndexFile[] | undefined> {
  const credentials = url.username && `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const headers = {
    accept: `${JSON_TYPE}, text/html;q=0.1`,
    ...(credentials && { authorization: `Basic ${Buffer.from(credentials).toString('base64')}` }),
  };
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await download(url.origin + url.pathname, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
      const text = await response.text();
      // An index that is a bucket answers 403 for what it lacks.
      if (response.status === 404 || response.status === 403) return undefined;
      if (!response.ok) throw new Error(`it answered ${response.status}`);
      return response.headers.get('content-type')?.includes('json') ? JSON.parse(text).files : [];
    } catch (error) {
      if (attempt === ATTEMPTS)
        throw new Error(`cannot read ${url.origin + url.pathname}: ${messageOf(error)}`, { cause: error });
      await sleep(attempt * 200);
    }
  }
}

function releasesIn(files: readonly IndexFile[]): Release[] {
  const releases = new Map<string, Release>();
  for (const { filename, 'upload-time': time } of files) {
    // This leaves pre-releases out, which no resolver takes unless it is asked to.
    const version = /-(\d+(?:\.\d+)*(?:\.post\d+)?)(?:-.*\.whl|\.tar\.gz|\.tar\.bz2|\.zip)$/.exec(filename)?.[1];
    if (!version) continue;
    const known = releases.get(version);
    const [day] = [known?.day, time?.slice(0, 10)].filter(Boolean).sort();
    releases.set(version, {
      version,
      day,
      hasWheels: known?.hasWheels || /(any|linux.*|macosx.*)\.whl$/.test(filename),
    });
  }
  return [...releases.values()].sort(
    (a, b) => Number(isAtLeast(a.version, b.version)) - Number(isAtLeast(b.version, a.version)),
  );
}
