// The monthly cost of an endpoint's compute: at its least, with no requests, and at its most, at full capacity.
import { plural } from '../../core/base/text';
import { fewestInstances, offeredBy } from '../../toolchain/preflight/bin-packing';
import type { EndpointDefinition, ServerlessDefinition, VariantDefinition } from '../app/definitions';
import { type PriceList, type Rate, rateOf } from './price-list';

export const HOURS_PER_MONTH = 730;

const UNRESOLVED = 'its capacity is only known after a deployment';

export interface VariantCost {
  readonly variant: string;
  /** What is paid for, in words. */
  readonly capacity: string;
  /** Both are undefined where `problem` says why there is no price. */
  readonly least?: number;
  readonly most?: number;
  readonly currency?: string;
  readonly problem?: string;
}

type Pricer = (usage: string) => Rate | string;

export function costsOf(endpoint: EndpointDefinition, prices: PriceList, region: string): VariantCost[] {
  const price: Pricer = (usage) => rateOf(prices, usage, region);
  return endpoint.variants.map((variant) => ({
    variant: variant.name,
    ...(variant.serverless ? serverlessCost(variant.serverless, price) : instanceCost(endpoint, variant, price)),
  }));
}

type Cost = Omit<VariantCost, 'variant'>;

/** Calls `compute` with each usage type's price for a month, unless the list lacks one of them. */
function priced(
  capacity: string,
  found: readonly (Rate | string)[],
  compute: (monthly: number[]) => readonly [least: number, most: number],
): Cost {
  const rates = found.filter((each) => typeof each !== 'string');
  if (rates.length < found.length) return { capacity, problem: found.find((each) => typeof each === 'string') };
  const [least, most] = compute(rates.map(({ perHour }) => perHour * HOURS_PER_MONTH));
  const toCents = (amount: number) => Math.round(amount * 100) / 100;
  return { capacity, least: toCents(least), most: toCents(most), currency: rates[0]?.currency };
}

/** The least is on the cheapest of its types, and the most on the dearest. */
function instanceCost(endpoint: EndpointDefinition, variant: VariantDefinition, price: Pricer): Cost {
  const { components } = endpoint;
  const isAsync = endpoint.asyncInference !== undefined;
  const types = variant.instanceTypes.flatMap((type) => type ?? []);
  const { minimum, maximum } = variant.instances;
  const copies = components.map(({ reservation, copies }) => ({ each: reservation, count: copies.minimum }));
  const named = types.join(' or ');
  if (minimum === undefined || maximum === undefined || copies.some(({ count }) => count === undefined))
    return { capacity: named, problem: UNRESOLVED };
  if (types.length === 0 || types.length < variant.instanceTypes.length)
    return { capacity: named, problem: UNRESOLVED };

  // Copies that never scale to zero keep instances running, whatever the endpoint's own minimum.
  const kept = copies.map(({ each, count = 0 }) => ({ each, count }));
  const fewest = types.map((type) => {
    const instance = offeredBy(type);
    const needed = instance ? fewestInstances(kept, instance) : Number(kept.some(({ count }) => count > 0));
    return Math.min(Math.max(minimum, needed), maximum);
  });
  const least = Math.min(...fewest);
  const ratesFor = (usage: string) => types.map((type) => price(`${usage}:${type}`));
  const hasOwnRates = isAsync && ratesFor('AsyncInf').every((rate) => typeof rate !== 'string');
  const rates = ratesFor(hasOwnRates ? 'AsyncInf' : 'Host');
  const caveat = isAsync && !hasOwnRates ? ', at the real-time price' : '';
  const capacity = `${least === maximum ? maximum : `${least} to ${maximum}`} x ${named}${caveat}`;
  return priced(capacity, rates, (monthly) => [
    Math.min(...monthly.map((amount, index) => amount * (fewest[index] ?? least))),
    Math.max(...monthly) * maximum,
  ]);
}

/** Provisioned concurrency is paid for while it waits, and its requests at a lower rate than those on demand. */
function serverlessCost(serverless: ServerlessDefinition, price: Pricer): Cost {
  const { memoryMib, maxConcurrency, provisionedConcurrency: provisioned } = serverless;
  if (memoryMib === undefined || maxConcurrency === undefined || provisioned === undefined)
    return { capacity: 'serverless', problem: UNRESOLVED };
  const size = `${memoryMib / 1024}GB`;
  const usages = [
    `ServerlessInf:Mem-${size}`,
    ...(provisioned > 0 ? [`ProvisionedConcurrency:Usage-${size}`, `ProvisionedConcurrency:Mem-${size}`] : []),
  ];
  const kept = provisioned > 0 ? `, ${provisioned} provisioned` : '';
  const capacity = `serverless, ${memoryMib / 1024} GiB, up to ${plural(maxConcurrency, 'request')} at once${kept}`;
  return priced(capacity, usages.map(price), ([onDemand = 0, waiting = 0, working = 0]) => [
    provisioned * waiting,
    provisioned * (waiting + working) + (maxConcurrency - provisioned) * onDemand,
  ]);
}
