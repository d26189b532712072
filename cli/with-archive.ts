import { describeArchive } from '../core/archive/describe';
import type { ArchiveDescription } from '../core/archive/description';
import { ModelFiles } from '../core/archive/files';
import { openModel } from '../core/packing/unpack';
import { readSetting } from '../core/settings';

export interface ReadArchive {
  readonly files: ModelFiles;
  readonly description: ArchiveDescription;
}

/** Reads a folder or archive, whose files are there for as long as `work` takes. */
export async function withArchive<T>(path: string, work: (archive: ReadArchive) => Promise<T>): Promise<T> {
  const opened = await openModel(path);
  try {
    const files = new ModelFiles(opened.directory);
    return await work({ files, description: describeArchive(files, { program: readSetting('program', process.env) }) });
  } finally {
    await opened.close();
  }
}
