import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { extract } from 'tar';
import { isInside } from '../archive/files';
import { messageOf, ServingError } from '../errors';
import { quote } from '../text';

/** A model as a folder on disk. */
export interface OpenedModel {
  readonly directory: string;
  /** Removes the folder if it is a temporary copy. */
  close(): Promise<void>;
}

export function assertExists(path: string): void {
  if (!existsSync(path)) {
    throw new ServingError('ARCHIVE_UNREADABLE', `${path} does not exist; give a model folder or a .tar.gz archive`);
  }
}

/** Gives a folder as it is, and unpacks an archive into a new one under `scratch`. */
export async function openModel(path: string, scratch: string = tmpdir()): Promise<OpenedModel> {
  assertExists(path);
  if (statSync(path).isDirectory()) return { directory: path, close: async () => {} };

  const directory = realpathSync(await mkdtemp(join(scratch, 'smserve-model-')));
  const close = () => rm(directory, { recursive: true, force: true });
  try {
    await assertTar(path);
    await extract({ file: path, cwd: directory, strict: true, preserveOwner: false, chmod: true, processUmask: 0o022 });
    assertLinksStayInside(directory, directory);
    return { directory, close };
  } catch (error) {
    await close();
    throw new ServingError('ARCHIVE_UNREADABLE', `cannot unpack ${path}: ${reasonOf(error)}`);
  }
}

async function assertTar(path: string): Promise<void> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(262), 0, 262, 0).finally(() => file.close());
  if (buffer.readUInt16BE(0) === 0x1f8b || buffer.toString('latin1', 257) === 'ustar') return;
  throw new Error(
    buffer.toString('latin1', 0, 2) === 'PK'
      ? 'it is a zip file; unzip it and give the folder'
      : 'it is not a tar archive; give a .tar.gz, or the folder that holds the model',
  );
}

function reasonOf(error: unknown): string {
  const reason = messageOf(error);
  if (/unexpected end of file|truncated/i.test(reason)) return 'it is cut short; download or pack it again';
  const entry = (error as { entry?: { path?: string } }).entry?.path;
  return entry ? `entry ${quote(entry)}: ${reason}` : reason;
}

/** Packing follows links, so one that leaves the archive would upload a file of this machine. */
function assertLinksStayInside(root: string, directory: string): void {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) assertLinksStayInside(root, path);
    if (entry.isSymbolicLink() && !(existsSync(path) && isInside(root, realpathSync(path)))) {
      const link = quote(path.slice(root.length + 1));
      throw new Error(`${link} links to something outside the archive; pack it again with tar --dereference`);
    }
  }
}
