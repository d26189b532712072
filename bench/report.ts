// Renders the results as Markdown tables and as an SVG chart.
import type { Entry } from './throughput';
import type { Workload } from './workloads';

export interface Result {
  readonly workload: Workload;
  /** The first is smserve's, and the second is the peer's with its defaults. */
  readonly entries: readonly Entry[];
}

/** How far above Triton's our figures may be. */
const ALLOWED = { loneMs: 0.15, megabytes: 130 };

const rounded = (value: number) => Number(value.toPrecision(3));

/** Formats a number with three significant digits. */
export function formatNumber(value: number | undefined): string {
  return value === undefined ? '' : rounded(value).toLocaleString('en-US', { maximumFractionDigits: 4 });
}

export function row(...cells: readonly (string | number | undefined)[]): string {
  return `| ${cells.map((cell) => (typeof cell === 'string' ? cell : formatNumber(cell))).join(' | ')} |`;
}

export function heading(...titles: readonly string[]): string {
  return `\n${row(...titles)}\n|${'---|'.repeat(titles.length)}`;
}

/** The peer with the faster of its defaults and its tuning. */
function bestPeerOf({ entries }: Result): Entry | undefined {
  return entries.slice(1).sort((a, b) => b.perSecond - a.perSecond)[0];
}

/** It divides the rounded rates, so that a ratio agrees with the figures that are printed beside it. */
function ratioOf(result: Result): number | undefined {
  const [[ours], best] = [result.entries, bestPeerOf(result)];
  return ours && best && Number((rounded(ours.perSecond) / rounded(best.perSecond)).toFixed(2));
}

const boldIf = (isMissed: boolean, text: string) => (isMissed ? `**${text}**` : text);

export const COMPARISON = heading(
  'Workload',
  'Our requests/s',
  "Peer's, default; tuned",
  'Ratio',
  'Target',
  'Lone p50, ms',
  'p99, ms',
  'Memory, MB',
);

/** Each of the last three cells has our figure and then that of the faster peer. A missed target is in bold. */
export function comparison(result: Result): string {
  const { title, target, against } = result.workload;
  const [[ours, ...peers], best, ratio] = [result.entries as [Entry, ...Entry[]], bestPeerOf(result), ratioOf(result)];
  const both = (key: 'loneP50Ms' | 'p99Ms' | 'megabytes', allowed = Number.POSITIVE_INFINITY) => {
    const isMissed = against === 'triton' && best !== undefined && rounded(ours[key]) - rounded(best[key]) > allowed;
    return boldIf(isMissed, [ours, ...(best ? [best] : [])].map((each) => formatNumber(each[key])).join('; '));
  };
  return row(
    best?.name.includes(' in Python') ? `${title} (${best.name})` : title,
    ours.perSecond,
    peers.map(({ perSecond }) => formatNumber(perSecond)).join('; '),
    ratio === undefined ? '' : boldIf(ratio < target, ratio.toFixed(2)),
    target,
    both('loneP50Ms', ALLOWED.loneMs),
    both('p99Ms'),
    both('megabytes', ALLOWED.megabytes),
  );
}

export function chart(all: readonly Result[]): string {
  const results = all.filter((result) => result.workload.against === 'triton' && bestPeerOf(result));
  const [left, top, step, width] = [220, 50, 20, 420];
  const scale = width / Math.max(2, ...results.map((result) => ratioOf(result) ?? 0));
  const height = top + results.length * step + 10;
  const rows = results.map((result, index) => {
    const [y, ratio] = [top + index * step, ratioOf(result) ?? 0];
    return (
      `<text x="${left - 8}" y="${y + 10}" text-anchor="end">${result.workload.title}</text>` +
      `<rect x="${left}" y="${y}" width="${(ratio * scale).toFixed(1)}" height="12" fill="#1f6fb2"/>` +
      `<text x="${(left + ratio * scale + 4).toFixed(1)}" y="${y + 10}">${ratio.toFixed(2)}</text>`
    );
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${left + width + 50}" height="${height}" font-family="sans-serif" font-size="11">
<title>Throughput of smserve over that of Triton</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20" font-size="14">Our throughput, over the faster of Triton's defaults and its tuning</text>
<path d="M${(left + scale).toFixed(1)} ${top - 8}V${height - 8}" stroke="#999" stroke-dasharray="3"/><text x="${(left + scale).toFixed(1)}" y="${top - 12}" text-anchor="middle">equal</text>
${rows.join('\n')}
</svg>
`;
}
