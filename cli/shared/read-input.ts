import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { messageOf, ServingError } from '../../core/base/errors';

/** Reads a file that the user named, or standard input for `-`. */
export async function readInput(file: string): Promise<Buffer> {
  return (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw new ServingError('USAGE', `cannot read ${file}: ${messageOf(error)}`, { cause: error });
  });
}
