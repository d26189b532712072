import { HOURS_PER_MONTH, type VariantCost } from './estimate';

export interface EndpointCost {
  readonly endpoint: string;
  readonly region: string;
  /** The day on which AWS published the prices. */
  readonly published?: string;
  /** The sums over its variants. They are undefined unless every variant has a price. */
  readonly least?: number;
  readonly most?: number;
  readonly currency?: string;
  readonly variants: readonly VariantCost[];
}

type Amounts = Pick<VariantCost, 'least' | 'most' | 'currency'>;

/** There is no sum of amounts if one is missing or is in another currency, since a partial one would mislead. */
export function sumOf(amounts: readonly Amounts[]): Amounts {
  const currency = amounts[0]?.currency;
  if (!currency || amounts.some((each) => each.currency !== currency)) return {};
  const sum = (bound: 'least' | 'most') =>
    Number(amounts.reduce((all, each) => all + (each[bound] ?? 0), 0).toFixed(2));
  return { least: sum('least'), most: sum('most'), currency };
}

export function formatCosts(costs: readonly EndpointCost[]): string {
  const rows = [
    ['Endpoint', 'Region', 'Capacity', 'Least', 'Most'],
    ...costs.flatMap(({ endpoint, region, variants, ...total }) =>
      variants.length === 1
        ? [[endpoint, region, variants[0]?.capacity ?? '', ...cellsOf(total)]]
        : [
            [endpoint, region, '', ...cellsOf(total)],
            ...variants.map((each) => [`  ${each.variant}`, '', each.capacity, ...cellsOf(each)]),
          ],
    ),
    ...(costs.length > 1 ? [['Total', '', '', ...cellsOf(sumOf(costs))]] : []),
  ];
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) =>
    row.map((cell, column) => (column < 3 ? cell.padEnd(widthOf(column)) : cell.padStart(widthOf(column)))).join('  '),
  );
  const problems = costs.flatMap(({ endpoint, variants }) =>
    variants.flatMap(({ problem }) => (problem ? `${endpoint} has no price: ${problem}.` : [])),
  );
  const days = [...new Set(costs.flatMap(({ published }) => published ?? []))];
  return [
    ...lines,
    '',
    ...problems,
    `These are on-demand prices${days.length > 0 ? ` of ${days.join(' and ')}` : ''}, for a month of ${HOURS_PER_MONTH} hours. The least is with no requests, and the most at full`,
    'capacity all month. They leave out storage, data transfer, logs, alarms, taxes, and the extra instances of an update.',
  ].join('\n');
}

function cellsOf({ least, most, currency }: Amounts): string[] {
  if (!currency) return ['no price', 'no price'];
  const format = new Intl.NumberFormat('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  return [least, most].map((amount = 0) =>
    currency === 'USD' ? `$${format.format(amount)}` : `${format.format(amount)} ${currency}`,
  );
}
