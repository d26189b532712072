// Gets a price list from a saved copy, from the cache, or from AWS.
import { createHash } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { download } from '../../core/base/download';
import { messageOf, ServingError } from '../../core/base/errors';
import { decodeText } from '../../core/base/text';
import { writingTo } from '../../core/files/storage';
import { cacheDirectoryToRead, cacheStorage } from '../../core/settings/cache';
import { readInput } from '../shared/read-input';
import { type PriceList, parsePriceList } from './price-list';

const FRESH_MS = 24 * 3600_000;
const DOWNLOAD_LIMIT_MS = 120_000;

export interface PriceOptions {
  /** A saved copy, or the address of one. */
  readonly prices?: string;
  readonly offline?: boolean;
}

/** AWS serves the lists of all regions from one place, to anyone, and China's from another. */
export function addressOfPrices(region: string): string {
  const [host, folder] = region.startsWith('cn-')
    ? ['cn-north-1.amazonaws.com.cn', 'cn']
    : ['us-east-1.amazonaws.com', 'aws'];
  return `https://pricing.${host}/offers/v1.0/${folder}/AmazonSageMaker/current/${region}/index.json`;
}

/** `source` is a file or an address. What is downloaded is cached for a day, and used after that if a download fails. */
export async function loadPrices(source: string, offline = false): Promise<PriceList> {
  if (!/^https?:\/\//.test(source)) return parsePriceList(decodeText(await readInput(source)), source);
  const name = `${createHash('sha256').update(source).digest('hex').slice(0, 24)}.json`;
  const cached = readCached(join(cacheDirectoryToRead('prices'), name));
  if (cached && (offline || cached.ageMs < FRESH_MS)) return cached.list;
  const fix = 'save it on a machine that can reach it, and give that file with --prices';
  if (offline) throw new ServingError('USAGE', `${source} is not in the cache; leave --offline out, or ${fix}`);

  let list: PriceList;
  try {
    const response = await download(source, { signal: AbortSignal.timeout(DOWNLOAD_LIMIT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    list = parsePriceList(await response.text(), 'the response');
  } catch (error) {
    const cause = `cannot download ${source} (${messageOf(error)})`;
    if (!cached) throw new ServingError('USAGE', `${cause}; check the region, or ${fix}`, { cause: error });
    console.error(`warning: ${cause}, so the cached list is used`);
    return cached.list;
  }
  const storage = cacheStorage('prices');
  writingTo(storage, () => writeFileSync(join(storage.directory, name), JSON.stringify(list)));
  return list;
}

/** An entry that was cut short is no JSON, and counts as absent. */
function readCached(file: string): { list: PriceList; ageMs: number } | undefined {
  try {
    return { list: JSON.parse(readFileSync(file, 'utf8')), ageMs: Date.now() - statSync(file).mtimeMs };
  } catch {
    return undefined;
  }
}
