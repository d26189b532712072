import { closeSync, createReadStream, createWriteStream, fstatSync, openSync, readSync, writeFileSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { crc32, inflateRawSync } from 'node:zlib';
import { type Entry, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from 'yauzl';
import { quote } from '../base/text';
import { SMALL_FILE_BYTES } from '../files/entries';
import { Destination } from './destination';
import { UnpackBudget, type UnpackContext } from './unpack-limits';

const FILE_TYPE = { mask: 0o170000, link: 0o120000 };
const MAX_LINK_BYTES = 4096;

const METHOD = { stored: 0, deflated: 8 };

/** The library makes three small reads for each entry, which cost far less on this thread than on another. */
class ZipReader extends RandomAccessReader {
  constructor(
    private readonly file: string,
    readonly descriptor: number,
  ) {
    super();
  }

  override _readStreamForRange(start: number, end: number) {
    return createReadStream(this.file, { start, end: end - 1 });
  }

  override read(
    buffer: Buffer,
    offset: number,
    length: number,
    position: number,
    done: (error: Error | null, count?: number) => void,
  ): void {
    try {
      setImmediate(done, null, readSync(this.descriptor, buffer, offset, length, position));
    } catch (error) {
      setImmediate(done, error as Error);
    }
  }
}

/** Unpacks a zip, whose index is checked whole before anything is written. Returns whether its names begin with `./`. */
export async function unzip(file: string, directory: string, { scratch, listener }: UnpackContext): Promise<boolean> {
  const reader = new ZipReader(file, openSync(file, 'r'));
  try {
    const zip = await fromRandomAccessReaderPromise(reader, fstatSync(reader.descriptor).size, { autoClose: false });
    const budget = new UnpackBudget(file, scratch);
    const entries: Entry[] = [];
    for await (const entry of zip.eachEntry()) {
      budget.admit(entry.fileName, entry.uncompressedSize);
      if (entry.isEncrypted()) throw new Error(`entry ${quote(entry.fileName)} needs a password; pack it without one`);
      entries.push(entry);
    }

    const destination = new Destination(directory);
    let [files, bytes] = [0, 0];
    for (const entry of entries) {
      if (entry.fileName.endsWith('/')) destination.addFolder(entry.fileName);
      else {
        await write(entry, zip, reader, destination);
        bytes += entry.uncompressedSize;
        listener?.(++files, bytes);
      }
    }
    destination.finish();
    return entries.some(({ fileName }) => fileName.startsWith('./'));
  } finally {
    closeSync(reader.descriptor);
  }
}

async function write(entry: Entry, zip: ZipFile, reader: ZipReader, destination: Destination): Promise<void> {
  const { fileName: name, uncompressedSize, compressedSize, compressionMethod } = entry;
  const mode = entry.externalFileAttributes >>> 16;
  if (
    Math.max(uncompressedSize, compressedSize) > SMALL_FILE_BYTES ||
    !Object.values(METHOD).includes(compressionMethod)
  ) {
    const stream = await zip.openReadStreamPromise(entry);
    return pipeline(stream, checksummed(entry), createWriteStream(name, { fd: destination.addFile(name, mode) }));
  }
  const { fileDataStart } = await zip.readLocalFileHeaderPromise(entry, { minimal: true });
  const packed = Buffer.allocUnsafe(compressedSize);
  const content = decompress(
    entry,
    packed.subarray(0, readSync(reader.descriptor, packed, 0, compressedSize, fileDataStart)),
  );
  if ((mode & FILE_TYPE.mask) === FILE_TYPE.link && content.length < MAX_LINK_BYTES)
    return destination.addLink(name, String(content));
  const descriptor = destination.addFile(name, mode);
  try {
    writeFileSync(descriptor, content);
  } finally {
    closeSync(descriptor);
  }
}

function decompress(entry: Entry, packed: Buffer): Buffer {
  const { uncompressedSize: size, compressionMethod } = entry;
  try {
    const isStored = compressionMethod === METHOD.stored || packed.length === 0;
    const content = isStored ? packed : inflateRawSync(packed, { maxOutputLength: size + 1 });
    if (content.length !== size || crc32(content) !== entry.crc32) throw damaged(entry);
    return content;
  } catch (error) {
    throw damaged(entry, error instanceof RangeError ? ', with too many bytes' : '');
  }
}

function damaged({ fileName }: Entry, how = ''): Error {
  return new Error(`entry ${quote(fileName)} is damaged${how}; download or pack it again`);
}

/**
 * Verifies an entry's CRC, which the library does not. Weights with a wrong byte would load and give wrong predictions.
 */
function checksummed(entry: Entry): (content: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  return async function* (content) {
    let sum = 0;
    for await (const chunk of content) {
      sum = crc32(chunk, sum);
      yield chunk;
    }
    if (sum !== entry.crc32) throw damaged(entry);
  };
}
