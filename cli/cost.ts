import { ServingError } from '../core/base/errors';
import { quote } from '../core/base/text';
import { requireEndpoints } from './app/assembly';
import { EndpointDirectory } from './app/directory';
import { costsOf } from './cost/estimate';
import type { PriceList } from './cost/price-list';
import { addressOfPrices, loadPrices, type PriceOptions } from './cost/price-source';
import { type EndpointCost, formatCosts, sumOf } from './cost/table';

export interface CostOptions extends PriceOptions {
  readonly region?: string;
  readonly json?: boolean;
}

/** Prints each endpoint's monthly cost. The exit code is 2 if any has no price. */
export async function cost(assembly: string, options: CostOptions): Promise<void> {
  const directory = new EndpointDirectory(requireEndpoints(assembly));
  const lists = new Map<string, PriceList>();
  const listFrom = async (source: string) => {
    const list = lists.get(source) ?? (await loadPrices(source, options.offline));
    lists.set(source, list);
    return list;
  };
  const saved = options.prices === undefined ? undefined : await listFrom(options.prices);

  const costs: EndpointCost[] = [];
  for (const definition of directory.definitions) {
    const endpoint = directory.nameOf(definition);
    const region = definition.region ?? defaultRegion(endpoint, options, saved);
    const prices = saved ?? (await listFrom(addressOfPrices(region)));
    const variants = costsOf(definition, prices, region);
    costs.push({ endpoint, region, published: prices.published, ...sumOf(variants), variants });
  }
  if (costs.some(({ currency }) => !currency)) process.exitCode = 2;
  console.log(options.json ? JSON.stringify({ endpoints: costs }, undefined, 2) : formatCosts(costs));
}

/** The region of a stack that names none. A saved list of one region tells it, if nothing else does. */
function defaultRegion(endpoint: string, options: CostOptions, saved: PriceList | undefined): string {
  const [only, ...others] = new Set(saved?.rates.map(({ region }) => region));
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const region = options.region ?? (AWS_REGION || AWS_DEFAULT_REGION || (others.length === 0 ? only : undefined));
  if (region === undefined)
    throw new ServingError(
      'USAGE',
      `the stack of ${endpoint} names no region, and prices differ by region; give --region`,
    );
  if (!/^[a-z]+(-[a-z]+)+-\d+$/.test(region))
    throw new ServingError(
      'USAGE',
      `${quote(region)} is not a region's code; give one such as eu-west-1 with --region`,
    );
  return region;
}
