import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { messageOf, systemCode } from '../../core/base/errors';
import { explainWriteError, isDiskFull } from '../../core/files/storage';
import { replaceFile } from '../../core/files/temporary';
import type { ArchiveDescription } from '../../core/model/description';
import type { Recipe } from '../../core/python/needs';
import { cacheStorage } from '../../core/settings/cache';

const KEEP_UNUSED_MS = 14 * 24 * 3600 * 1000;

/** The result of reading and packing a model source. */
export interface PackedModel {
  readonly hash: string;
  readonly description: ArchiveDescription;
  readonly recipes: readonly Recipe[];
  /** The size of the model when it is unpacked. */
  readonly sizeBytes: number;
  readonly sampleFiles: Readonly<Record<string, string>>;
}

export interface SourceRecord extends PackedModel {
  /** A hash of the sizes and times of the source's files when it was packed. */
  readonly fingerprint: string;
  /** The same of the code that is kept apart, which the description depends on and the archive does not. */
  readonly codeFingerprint?: string;
}

/**
 * Stores packed archives by content hash, and a record for each source. Several processes may use it at once, because
 * files appear by rename, and one that has gone or changed is made again.
 */
export class PackCache {
  private readonly storage = cacheStorage('packed');
  private hasWarned = false;

  recordOf(source: string): SourceRecord | undefined {
    return readJson(this.recordFile(source));
  }

  /** Saves a source's record, and deletes its previous archive so that retraining does not fill the disk. */
  remember(source: string, record: SourceRecord): void {
    this.write(() => {
      const previous = this.recordOf(source);
      if (previous && previous.hash !== record.hash) fs.rmSync(this.archiveFile(previous.hash), { force: true });
      replaceFile(this.recordFile(source), JSON.stringify(record));
    });
  }

  /** Makes sure that `destination` is the archive as it was packed, and says whether that was possible. */
  restore(hash: string, destination: string): boolean {
    const archive = this.archiveFile(hash);
    const seal = readJson<Seal>(sealFileOf(archive));
    try {
      if (!hasSeal(destination, seal) && hasSeal(archive, seal)) shareFile(archive, destination);
    } catch (error) {
      if (systemCode(error) !== 'ENOENT') throw error;
    }
    if (!hasSeal(destination, seal)) return false;
    this.write(() => replaceFile(sealFileOf(archive), JSON.stringify(seal)));
    return true;
  }

  store(hash: string, archive: string): void {
    // A whole second survives a copy to any file system, and one in the past differs from that of any later write.
    const seconds = 2 * Math.floor(Date.now() / 2000) - 2;
    fs.utimesSync(archive, seconds, seconds);
    const { size, mtimeMs } = fs.statSync(archive);
    this.write(() => {
      this.removeUnused();
      replaceFile(sealFileOf(this.archiveFile(hash)), JSON.stringify({ size, mtimeMs } satisfies Seal));
      shareFile(archive, this.archiveFile(hash));
    });
  }

  /** An archive's own time is part of its seal, so the seal's file has the time of its last use. */
  private removeUnused(): void {
    const timeOf = (file: string) => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs;
    for (const name of fs.readdirSync(this.storage.directory)) {
      const file = join(this.storage.directory, name);
      const lastUsed = timeOf(sealFileOf(file)) ?? timeOf(file) ?? Date.now();
      if (Date.now() - lastUsed > KEEP_UNUSED_MS) fs.rmSync(file, { force: true });
    }
  }

  /** A full cache costs a second packing later, which is better than failing now. */
  private write(change: () => void): void {
    try {
      change();
    } catch (error) {
      const explained = explainWriteError(error, this.storage);
      if (!isDiskFull(error)) throw explained;
      if (!this.hasWarned) process.stderr.write(`The archive is not cached: ${messageOf(explained)}\n`);
      this.hasWarned = true;
    }
  }

  private archiveFile(hash: string): string {
    return join(this.storage.directory, `${hash}.tar.gz`);
  }

  private recordFile(source: string): string {
    return join(this.storage.directory, `${createHash('sha256').update(source).digest('hex')}.json`);
  }
}

/** An archive's size and time when it was packed. Any write changes one of them, so gigabytes need not be read. */
type Seal = Pick<fs.Stats, 'size' | 'mtimeMs'>;

function sealFileOf(archive: string): string {
  return `${archive}.json`;
}

function hasSeal(file: string, seal: Seal | undefined): boolean {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  return stats !== undefined && stats.size === seal?.size && stats.mtimeMs === seal.mtimeMs;
}

function readJson<T>(file: string): T | undefined {
  try {
    return JSON.parse(fs.readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

/** Makes a hard link where the file system allows one, so that the second copy takes no space. */
function shareFile(from: string, to: string): void {
  replaceFile(to, (partial) => {
    try {
      fs.linkSync(from, partial);
    } catch {
      const { atime, mtime } = fs.statSync(from);
      fs.copyFileSync(from, partial, fs.constants.COPYFILE_FICLONE);
      fs.utimesSync(partial, atime, mtime);
    }
  });
}
