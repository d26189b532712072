// The three calls of the Hugging Face Hub that fetching a model takes. It reads the variables of the Hub's own clients.

import { createHash } from 'node:crypto';
import { createWriteStream, existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { download } from '../../core/base/download';
import { failWith } from '../../core/base/findings';
import { quote } from '../../core/base/text';

const METADATA_TIMEOUT_MS = 30_000;

export interface HubFile {
  readonly path: string;
  readonly size: number;
  /** A large file has its SHA-256 here. */
  readonly lfs?: { readonly oid: string };
}

export class HubClient {
  private readonly origin = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/$/, '');

  constructor(private readonly modelId: string) {}

  /** Returns the commit that a branch or a tag is at, and the task that the model's page gives. */
  async revision(name: string): Promise<{ commit: string; task?: string }> {
    const response = await this.get(
      `api/models/${this.modelId}/revision/${encodeURIComponent(name)}`,
      `the revision ${quote(name)}`,
    );
    const { sha, pipeline_tag } = (await response.json()) as { sha: string; pipeline_tag?: string };
    return { commit: sha, task: pipeline_tag };
  }

  /** Lists the files at any depth, apart from those in the folders that `isWanted` refuses. */
  async files(revision: string, isWanted: (folder: string) => boolean, folder = ''): Promise<HubFile[]> {
    const files: HubFile[] = [];
    for (let query: string | undefined = ''; query !== undefined; ) {
      const response = await this.get(
        `api/models/${this.modelId}/tree/${encodeURIComponent(revision)}${folder && `/${encodePath(folder)}`}${query}`,
        `the revision ${quote(revision)}`,
      );
      for (const entry of (await response.json()) as (HubFile & { type: string })[]) {
        if (entry.type === 'file') files.push(entry);
        else if (isWanted(entry.path)) files.push(...(await this.files(revision, isWanted, entry.path)));
      }
      query = /<[^>?]*(\?[^>]*)>; rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
    }
    return files;
  }

  /** Throws unless the whole file arrives as the Hub lists it. */
  async save(commit: string, { path, size, lfs }: HubFile, destination: string): Promise<void> {
    const { body } = await this.get(`${this.modelId}/resolve/${commit}/${encodePath(path)}`, quote(path), false);
    const [hash, file] = [createHash('sha256'), createWriteStream(destination)];
    await pipeline(async function* () {
      for await (const chunk of body ?? []) {
        hash.update(chunk);
        yield chunk;
      }
    }, file);
    if (file.bytesWritten !== size || (lfs && hash.digest('hex') !== lfs.oid))
      throw new Error(`${quote(path)} did not arrive as the Hub lists it`);
  }

  private async get(route: string, subject: string, isMetadata = true): Promise<Response> {
    const token = readToken();
    const response = await download(`${this.origin}/${route}`, {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      signal: isMetadata ? AbortSignal.timeout(METADATA_TIMEOUT_MS) : undefined,
    });
    if (response.ok) return response;
    if (![401, 403, 404].includes(response.status)) throw new Error(`the Hub answered ${response.status}`);
    const access = token
      ? "check that the token's account has accepted its terms"
      : 'set HF_TOKEN where you synthesise';
    const cause = `the Hub answered ${response.status} for ${subject} of ${quote(this.modelId)}`;
    return failWith('ARCHIVE_UNREADABLE', {}, cause, `check both names, and for a private or gated model ${access}`);
  }
}

function encodePath(path: string): string {
  return path.split('/').map(encodeURIComponent).join('/');
}

/** `hf auth login` stores the token in this file. */
function readToken(): string | undefined {
  const { HF_TOKEN, HF_HOME, XDG_CACHE_HOME } = process.env;
  const file = join(HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface'), 'token');
  const token = (HF_TOKEN || (existsSync(file) ? readFileSync(file, 'utf8') : '')).trim();
  // An invalid header would be quoted in an error, and so in a build's log.
  if (/[^!-~]/.test(token))
    failWith('ARCHIVE_UNREADABLE', {}, 'the Hub token has a character that no token has', 'copy it again');
  return token || undefined;
}
