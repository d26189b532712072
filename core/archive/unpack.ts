import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { mkdir, open, symlink } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { messageOf } from '../base/errors';
import { type Finding, failWith, repair } from '../base/findings';
import { quote, quoteAll } from '../base/text';
import { isClutter, isInside } from '../files/model-files';
import { explainFullDisk, type Storage, temporaryStorage } from '../files/storage';
import { temporaryFolder } from '../files/temporary';
import { FORMATS } from '../formats/registry';
import type { UnpackContext, UnpackListener } from './unpack-limits';
import { untar } from './untar';
import { unzip } from './unzip';

/** These mark a folder as a model in its own right, so that a .mar file in it is just another file. */
const OTHER_LAYOUTS = ['MAR-INF', 'config.pbtxt', 'code/inference.py'];

const PREFIX = 'smserve-model-';

/** A model as a folder on disk. */
export interface OpenedModel {
  readonly directory: string;
  /** The ways in which the archive differed from a plain .tar.gz. */
  readonly repairs: readonly Finding[];
  /** Removes the folder if it is a temporary copy. */
  close(): Promise<void>;
}

export function assertExists(path: string): void {
  if (!existsSync(path)) {
    failWith('ARCHIVE_UNREADABLE', {}, `${path} does not exist`, 'give a model folder or a .tar.gz archive');
  }
}

/** Uses a folder in place. An archive, and any .mar file in either, is unpacked into a new folder under `scratch`. */
export async function openModel(
  path: string,
  scratch: Storage = temporaryStorage(),
  listener?: UnpackListener,
): Promise<OpenedModel> {
  assertExists(path);
  const isFolder = statSync(path).isDirectory();
  if (isFolder && findMarFiles(path).length === 0) return { directory: path, repairs: [], close: async () => {} };

  const { path: temporary, remove: close } = temporaryFolder(scratch, PREFIX);
  const context = { scratch, listener };
  try {
    const folder = isFolder ? resolve(path) : join(temporary, 'model');
    const deviations = isFolder ? [] : await openFile(path, folder, context);
    const marFiles = findMarFiles(folder);
    if (marFiles.length > 0) deviations.push(`unpacked ${quoteAll(marFiles.map((file) => basename(file)))}`);
    const directory = marFiles.length > 0 ? await openStore(marFiles, join(temporary, 'store'), context) : folder;
    return {
      directory,
      repairs: deviations.map((deviation) => repair('REPAIR_ARCHIVE_FORMAT', undefined, deviation)),
      close,
    };
  } catch (error) {
    await close();
    throw explainFullDisk(error, scratch);
  }
}

/** Stands in for an archive that does not exist, or cannot be read here. */
export async function openEmptyModel(scratch: Storage = temporaryStorage()): Promise<OpenedModel> {
  const { path, remove } = temporaryFolder(scratch, PREFIX);
  return { directory: path, repairs: [], close: remove };
}

/** Unpacks an archive, or links a lone model file into the folder under the name that its format expects. */
async function openFile(file: string, directory: string, context: UnpackContext): Promise<string[]> {
  const name = FORMATS.find(({ loneFile }) => loneFile && file.endsWith(extname(loneFile)))?.loneFile;
  if (!name) return unpack(file, directory, file, context);
  await mkdir(directory);
  await symlink(resolve(file), join(directory, name));
  return [];
}

/** The .mar files at the top, or in a folder that is alone there, such as `model_store`. */
function findMarFiles(directory: string, depth = 0): string[] {
  if (depth > 3 || OTHER_LAYOUTS.some((name) => existsSync(join(directory, name)))) return [];
  const paths = readdirSync(directory).flatMap((name) => (isClutter(name) ? [] : join(directory, name)));
  const folders = paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory());
  const marFiles = paths.filter((path) => path.endsWith('.mar') && !folders.includes(path));
  const [only] = folders;
  return marFiles.length === 0 && only && folders.length === 1 ? findMarFiles(only, depth + 1) : marFiles;
}

/**
 * Unpacks one .mar file as the top of the folder, or several into a subfolder each. The files beside them are linked
 * in.
 */
async function openStore(marFiles: readonly string[], directory: string, context: UnpackContext): Promise<string> {
  for (const file of marFiles)
    await unpack(
      file,
      marFiles.length > 1 ? join(directory, basename(file, '.mar')) : directory,
      basename(file),
      context,
    );
  const store = dirname(marFiles[0] ?? '');
  for (const name of readdirSync(store)) {
    if (!name.endsWith('.mar') && !existsSync(join(directory, name)))
      await symlink(join(store, name), join(directory, name));
  }
  return directory;
}

/** Unpacks an archive, and returns the ways in which it is not the gzipped tar that SageMaker takes. */
async function unpack(file: string, directory: string, label: string, context: UnpackContext): Promise<string[]> {
  try {
    await mkdir(directory, { recursive: true });
    const format = await compressionOf(file);
    const hasPrefixes =
      format === 'zip' ? await unzip(file, directory, context) : await untar(file, directory, context);
    assertLinksStayInside(directory, directory);
    return [
      ...(format === 'gzip' ? [] : [`the archive is a ${format} file, and is packed again as a .tar.gz`]),
      ...(hasPrefixes ? ["dropped the './' before each name"] : []),
    ];
  } catch (error) {
    const reason = reasonOf(explainFullDisk(error, context.scratch));
    const [, cause = reason, fix = 'download or pack it again'] = /^(.*); ([^;]*)$/s.exec(reason) ?? [];
    return failWith('ARCHIVE_UNREADABLE', {}, `cannot unpack ${label}: ${cause}`, fix, error);
  }
}

/** Goes by the file's content, because names mislead: browsers decompress a .tar.gz and keep its name. */
async function compressionOf(path: string): Promise<'gzip' | 'plain tar' | 'zip'> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(262), 0, 262, 0).finally(() => file.close());
  if (buffer.readUInt16BE(0) === 0x1f8b) return 'gzip';
  if (buffer.toString('latin1', 257) === 'ustar') return 'plain tar';
  if (buffer.toString('latin1', 0, 2) === 'PK') return 'zip';
  if (buffer.toString('latin1').startsWith('version https://git-lfs'))
    throw new Error('it is a Git LFS pointer; run git lfs pull');
  if (/^(BZh|\xfd7zXZ|\x28\xb5\x2f\xfd)/.test(buffer.toString('latin1')))
    throw new Error('it is compressed with bzip2, xz or zstd, and SageMaker takes gzip; pack it with tar czf');
  if (bytesRead === 0) throw new Error('it is empty; download or pack it again');
  throw new Error('it is not a tar or zip archive; give a .tar.gz, or the folder that holds the model');
}

function reasonOf(error: unknown): string {
  const reason = messageOf(error);
  if (/unexpected end of file|truncated|end of central directory|unexpected EOF/i.test(reason))
    return 'it is cut short; download or pack it again';
  if (/safe integer range|invalid base256|checksum failure/.test(reason))
    return 'what it holds is not a tar, as when it was gzipped twice; pack it again with tar czf';
  const [, escaping] = /^(?:invalid relative|absolute) path: (.*)/s.exec(reason) ?? [];
  if (escaping)
    return `entry ${quote(escaping)} would land outside the folder; pack it again from inside the model's folder`;
  return reason;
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
