// Formats the report that `smserve check` prints for a person.

import { type Finding, isError, placeOf } from '../../core/base/findings';
import { byteCount, plural, visible } from '../../core/base/text';
import { orderSteps } from '../../core/config/ensemble';
import { formatShape } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { formatOf, handlerFormatOf, isEnsemble } from '../../core/formats/registry';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import { requestDatatype } from '../../core/model/sample-values';
import type { Selection } from '../../core/serving/call-graph';
import { modelAsksForGpu } from '../../core/serving/placement';
import { tune } from '../../core/serving/tuning';
import type { Settings } from '../../core/settings/settings';
import { placeOn } from '../../toolchain/preflight/instance';
import type { Deployment } from '../../toolchain/preflight/preflight';
import { countFindings } from '../../toolchain/preflight/report';
import { COMMAND_NAME } from '../shared/command-name';
import type { EnvironmentReport } from './environments';
import { commandsToTry } from './try-it';

const IS_COLOURED = process.stdout.isTTY && process.stdout.hasColors();
const COLOURS = { heading: 1, error: 31, warning: 33, info: 2 };

function styled(style: keyof typeof COLOURS, text: string): string {
  return IS_COLOURED ? `\x1b[${COLOURS[style]}m${text}\x1b[0m` : text;
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0
    ? [[styled('heading', visible(title)), ...lines.map((line) => `  ${visible(line)}`)].join('\n')]
    : [];
}

/** Rows with their columns lined up. */
function table(rows: readonly (readonly string[])[], gap = '  '): string[] {
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join(gap)
      .trimEnd(),
  );
}

/** The complete config where that is known, and otherwise the one that was written. */
export function bestConfigOf({ versions, config }: ModelDescription): ModelConfig {
  return versions.at(-1)?.config ?? config;
}

export function summarise(
  archive: ArchiveDescription,
  selection: Selection | undefined,
  deployment: Deployment,
  settings: Settings,
  environments: readonly EnvironmentReport[] = [],
): string[] {
  const rows = archive.models.map((model) => {
    const size = model.versions.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    const versions = model.handler ? '' : model.versions.map(({ version }) => `v${version}`).join(' ');
    const isRun = !isEnsemble(model);
    return [
      model.name,
      model.backend || '?',
      versions,
      isRun && size > 0 ? byteCount(size) : '',
      isRun ? workersOf(model, deployment, settings) : '',
    ];
  });
  const entry = archive.models.find(({ name }) => name === selection?.entry.name);
  const graph = entry ? callsOf(archive, entry, [entry]) : [];
  return [
    ...section(deployment.instance ? `Models, on ${deployment.instance.name}` : 'Models', table(rows)),
    ...section('Pipeline', entry && graph.length > 0 ? [entry.name, ...graph] : []),
    ...section(`Tensors of ${entry?.name}`, entry ? table(tensorsOf(entry, settings)) : []),
    ...environments.flatMap(({ models, reason, packages }) =>
      section(`Python packages${environments.length > 1 ? ` of ${models.join(', ')}` : ''}`, [
        reason,
        abridged(packages),
      ]),
    ),
    ...section(
      `Try it, after npx cdk synth and ${COMMAND_NAME} local`,
      entry && !entry.problem ? commandsToTry(archive, entry, bestConfigOf(entry), settings) : [],
    ),
  ];
}

function abridged(items: readonly string[]): string {
  return items.length > 12 ? `${items.slice(0, 10).join(', ')} and ${items.length - 10} more` : items.join(', ');
}

function workersOf(model: ModelDescription, { instance, requirements = [] }: Deployment, settings: Settings): string {
  if (!model.backend) return '';
  if (instance) {
    try {
      const { devices, extraWorkers } = placeOn(instance, model, settings, requirements);
      const names = new Set(
        devices.map(({ kind, index }) => (kind === 'GPU' ? `GPU ${index}` : kind === 'CPU' ? 'CPU' : 'its own choice')),
      );
      return `${[...names].join(', ')}: ${extraWorkers > 0 ? 'up to ' : ''}${plural(devices.length + extraWorkers, 'worker')}`;
    } catch {
      return 'cannot run';
    }
  }
  const { gpu } = formatOf(model);
  const groups = model.config.instance_group;
  const isOnCpu =
    gpu === 'never' || gpu === 'declined' || (groups.length > 0 && groups.every(({ kind }) => kind === 'KIND_CPU'));
  const isOnGpu = gpu === 'required' || modelAsksForGpu(model);
  const device = isOnGpu
    ? 'GPU'
    : isOnCpu
      ? 'CPU'
      : gpu === 'used'
        ? 'GPU if there is one'
        : 'CPU, or GPU if it opens one';
  const count = tune(model, settings).workers ?? groups.reduce((sum, group) => sum + group.count, 0);
  return `${device}: ${count > 0 || isOnGpu ? plural(count || 1, 'worker') + (isOnGpu ? ' on each' : '') : 'automatic workers'}`;
}

/** A tree of what a model calls. An ensemble's steps show the tensors that flow in and out. */
function callsOf(archive: ArchiveDescription, model: ModelDescription, path: readonly ModelDescription[]): string[] {
  const { ordered, stuck } = orderSteps(model.config);
  const steps = [...ordered, ...stuck];
  const tensors = (map: Readonly<Record<string, string>>) => Object.values(map).join(', ');
  const names = steps.length > 0 ? steps.map((step) => step.model_name) : model.calls;
  const labels =
    steps.length > 0
      ? table(
          steps.map((step) => [tensors(step.input_map), step.model_name, tensors(step.output_map)]),
          ' ─▶ ',
        )
      : names.map((name) => `calls ${name}`);
  return labels.flatMap((label, index) => {
    const [branch, below] = index === labels.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    const called = archive.models.find(({ name }) => name === names[index]);
    const inner =
      called && !path.includes(called) && path.length < 8 ? callsOf(archive, called, [...path, called]) : [];
    return [branch + label, ...inner.map((line) => below + line)];
  });
}

function tensorsOf(model: ModelDescription, settings: Settings): string[][] {
  const format = handlerFormatOf(model);
  if (format) {
    const inputs = format.sampleRequest(model, settings)?.inputs;
    return inputs?.map(({ name, datatype, shape }) => ['in', name, datatype, formatShape(shape)]) ?? [];
  }
  const config = bestConfigOf(model);
  const rows = config.max_batch_size > 0 ? [`1..${config.max_batch_size}`] : [];
  return (['input', 'output'] as const).flatMap((kind) =>
    config[kind].map((tensor) => [
      kind === 'input' ? 'in' : 'out',
      tensor.name,
      requestDatatype(tensor.data_type),
      `[${[...rows, ...tensor.dims].join(', ')}]`,
      'optional' in tensor && tensor.optional ? 'optional' : '',
    ]),
  );
}

function explain(found: Finding): string {
  const heading = [styled(found.severity, `${found.severity} ${found.code}`), visible(placeOf(found))];
  const lines = [...found.message.split('\n'), `fix: ${found.fix}`].map((line) => `  ${visible(line)}`);
  return [heading.filter(Boolean).join('  '), ...lines].join('\n');
}

/** Notes take one line each and come first, so that the errors to fix are last on the screen. */
export function summariseFindings(findings: readonly Finding[]): string {
  const notes = findings.filter(({ severity }) => severity === 'info');
  const line = (note: Finding) => [placeOf(note), note.message].filter(Boolean).join(': ');
  const isRepair = ({ code }: Finding) => code.startsWith('REPAIR_');
  const others = findings.filter((found) => !notes.includes(found));
  const verdict = findings.some(isError)
    ? styled('error', `✗ ${countFindings(findings)}`)
    : `✓ ${countFindings(findings)}`;
  return [
    ...section('Repaired, with your files unchanged', notes.filter(isRepair).map(line)),
    ...section(
      'Notes',
      notes.filter((note) => !isRepair(note)).map((note) => `${line(note)}; ${note.fix}`),
    ),
    ...others.map(explain),
    verdict,
  ].join('\n\n');
}
