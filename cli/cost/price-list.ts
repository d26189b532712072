// Reads SageMaker's on-demand hosting prices from AWS's price list. It has been tested only on the documented format,
// and never on the live list.
import { ServingError } from '../../core/base/errors';

/** One rate of the list. `usage` is its usage type without the region's prefix, such as `Host:ml.g5.xlarge`. */
export interface Rate {
  readonly usage: string;
  readonly region?: string;
  readonly currency: string;
  readonly perHour: number;
}

export interface PriceList {
  /** The day on which AWS published it, as YYYY-MM-DD. */
  readonly published?: string;
  readonly rates: readonly Rate[];
}

interface Product {
  readonly attributes?: Readonly<Record<string, string | undefined>>;
}

interface Dimension {
  readonly unit?: string;
  readonly pricePerUnit?: Readonly<Record<string, string>>;
}

/** A product's offer terms, by their codes. */
type Terms = Readonly<Record<string, { readonly priceDimensions?: Readonly<Record<string, Dimension>> }>>;

/** An offer file, as AWS's bulk API serves it, or the output of `aws pricing get-products`. */
interface Document {
  readonly offerCode?: string;
  readonly publicationDate?: string;
  readonly products?: Readonly<Record<string, Product>>;
  readonly terms?: { readonly OnDemand?: Readonly<Record<string, Terms>> };
  readonly PriceList?: readonly string[];
}

interface ListedProduct {
  readonly product?: Product;
  readonly terms?: { readonly OnDemand?: Terms };
  readonly publicationDate?: string;
}

/** The list has the same instance types for training, notebooks and more, each with a price of its own. */
const HOSTING_USAGE = /(?:^|-)((?:Host|AsyncInf|ServerlessInf|ProvisionedConcurrency):.+)$/;

const UNITS_PER_HOUR: readonly [unit: RegExp, count: number][] = [
  [/^(hrs?|hours?)$/i, 1],
  [/^seconds?$/i, 3600],
];

/** `source` names the file or the address in an error. */
export function parsePriceList(text: string, source: string): PriceList {
  const refuse = (cause: string, options?: ErrorOptions) =>
    new ServingError('USAGE', `${source} ${cause}; give the index.json of AmazonSageMaker's offer file`, options);
  if (/^"?FormatVersion"?[,;\t]/.test(text)) throw refuse('is the price list as CSV');
  let list: PriceList;
  let offerCode: string | undefined;
  try {
    const document: Document = JSON.parse(text);
    offerCode = document.offerCode;
    list = readDocument(document);
  } catch (error) {
    throw refuse(`is not a whole price list in JSON (${(error as Error).message})`, { cause: error });
  }
  if (list.rates.length > 0) return list;
  throw refuse(
    offerCode && offerCode !== 'AmazonSageMaker' ? `is the price list of ${offerCode}` : 'has no hosting prices',
  );
}

function readDocument({ products = {}, terms, publicationDate, PriceList }: Document): PriceList {
  const listed: ListedProduct[] =
    PriceList?.map((each) => JSON.parse(each)) ??
    Object.entries(products).map(([sku, product]) => ({ product, terms: { OnDemand: terms?.OnDemand?.[sku] } }));
  return { published: (publicationDate ?? listed[0]?.publicationDate)?.slice(0, 10), rates: listed.flatMap(ratesOf) };
}

function ratesOf({ product, terms }: ListedProduct): Rate[] {
  const { usagetype = '', regionCode: region, locationType = 'AWS Region' } = product?.attributes ?? {};
  const usage = HOSTING_USAGE.exec(usagetype)?.[1];
  if (!usage || locationType !== 'AWS Region') return [];
  return Object.values(terms?.OnDemand ?? {})
    .flatMap(({ priceDimensions = {} }) => Object.values(priceDimensions))
    .flatMap(({ unit = '', pricePerUnit = {} }) =>
      Object.entries(pricePerUnit).flatMap(([currency, price]) => {
        const perHour = Number(price) * (UNITS_PER_HOUR.find(([pattern]) => pattern.test(unit))?.[1] ?? Number.NaN);
        // A price of 0 is a free tier's or a placeholder, and no endpoint is free.
        return perHour > 0 ? { usage, region, currency, perHour } : [];
      }),
    );
}

/** The one rate of a usage type in a region, or the reason why the list gives none. */
export function rateOf({ rates }: PriceList, usage: string, region: string): Rate | string {
  const [rate, ...others] = rates.filter((each) => each.usage === usage && (each.region ?? region) === region);
  if (!rate) return `the price list has no ${usage} in ${region}`;
  const isAmbiguous = others.some(({ perHour, currency }) => perHour !== rate.perHour || currency !== rate.currency);
  return isAmbiguous ? `the price list has several prices for ${usage} in ${region}` : rate;
}
