// Renders the results as Markdown tables and as an SVG chart.
import type { Entry } from './throughput';
import type { Workload } from './workloads';

export interface Result {
  readonly workload: Workload;
  readonly entries: readonly Entry[];
}

/** Formats a number with three significant digits. */
export function formatNumber(value: number | undefined): string {
  return value === undefined ? '' : Number(value.toPrecision(3)).toLocaleString('en-US');
}

export function row(...cells: readonly (string | number | undefined)[]): string {
  return `| ${cells.map((cell) => (typeof cell === 'string' ? cell : formatNumber(cell))).join(' | ')} |`;
}

export function heading(...titles: readonly string[]): string {
  return `\n${row(...titles)}\n|${'---|'.repeat(titles.length)}`;
}

export const DETAILS = heading(
  'Workload',
  'Server',
  'Requests/s',
  'Ours over it',
  'p50 ms',
  'p99 ms',
  'Single-client p50 ms',
  'CPU µs',
  'Memory MB',
);

export function details({ workload, entries }: Result): string {
  return entries
    .map((each, index) =>
      row(
        index === 0 ? workload.title : '',
        each.name,
        each.perSecond,
        index === 0 ? '' : each.ratio.toFixed(2),
        each.p50Ms,
        each.p99Ms,
        each.singleClientP50Ms,
        each.cpu,
        each.megabytes,
      ),
    )
    .join('\n');
}

/** Returns the results of the peer that the target is set against: with its defaults, and tuned. */
function peersOf({ workload, entries }: Result): [Entry?, Entry?] {
  const peerName = { triton: 'Triton', torchserve: 'TorchServe', bare: 'ONNX Runtime alone' }[workload.against];
  return [entries.find(({ name }) => name === peerName), entries.find(({ name }) => name === `${peerName}, tuned`)];
}

export function ratios(results: readonly Result[]): string {
  const head = heading(
    'Workload',
    'Against',
    'Target',
    'Throughput',
    'If it is tuned',
    'p50',
    'p99',
    'CPU',
    'Memory',
    'Front µs',
    'Ceiling/s',
  );
  const rows = results.map((result) => {
    const [[ours], [peer, tuned]] = [result.entries, peersOf(result)];
    const over = (key: 'p50Ms' | 'p99Ms' | 'cpu' | 'megabytes') =>
      peer?.[key] ? ((ours?.[key] ?? 0) / peer[key]).toFixed(2) : '';
    const { title, target } = result.workload;
    const ratio = peer && `${peer.ratio.toFixed(2)}${peer.ratio < target ? ', missed' : ''}`;
    const front = ours?.frontCpu ?? 0;
    return row(
      title,
      peer?.name,
      target,
      ratio,
      tuned?.ratio.toFixed(2),
      over('p50Ms'),
      over('p99Ms'),
      over('cpu'),
      over('megabytes'),
      front,
      1e6 / front,
    );
  });
  return [head, ...rows].join('\n');
}

export function chart(results: readonly Result[]): string {
  const [left, top, step, width] = [270, 50, 34, 420];
  const scale = width / Math.max(2, ...results.flatMap((result) => peersOf(result).map((peer) => peer?.ratio ?? 0)));
  const height = top + results.length * step + 10;
  const bar = (peer: Entry | undefined, y: number, colour: string) =>
    peer
      ? `<rect x="${left}" y="${y}" width="${(peer.ratio * scale).toFixed(1)}" height="12" fill="${colour}"/><text x="${(left + peer.ratio * scale + 4).toFixed(1)}" y="${y + 10}">${peer.ratio.toFixed(2)}</text>`
      : '';
  const rows = results.map((result, index) => {
    const [y, [peer, tuned]] = [top + index * step, peersOf(result)];
    const label = `<text x="${left - 8}" y="${y + 10}" text-anchor="end">${result.workload.title}</text><text x="${left - 8}" y="${y + 23}" text-anchor="end" fill="#666">${peer ? `against ${peer.name}` : 'with no peer'}</text>`;
    return label + bar(peer, y, '#1f6fb2') + bar(tuned, y + 13, '#9cc3e4');
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${left + width + 50}" height="${height}" font-family="sans-serif" font-size="11">
<title>Throughput of smserve over that of its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20" font-size="14">Our throughput over the peer's: <tspan fill="#1f6fb2">with its defaults</tspan>, and <tspan fill="#6a9fcb">tuned</tspan></text>
<path d="M${(left + scale).toFixed(1)} ${top - 8}V${height - 8}" stroke="#999" stroke-dasharray="3"/><text x="${(left + scale).toFixed(1)}" y="${top - 12}" text-anchor="middle">equal</text>
${rows.join('\n')}
</svg>
`;
}
