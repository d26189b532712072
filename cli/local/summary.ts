// What `smserve local` prints once its endpoints have started.
import { quoteAll } from '../../core/base/text';
import { COMMAND_NAME } from '../shared/command-name';
import { LOCAL_PORT } from '../shared/limits';
import { shellWord } from '../shared/shell-word';
import type { LocalEndpoint, Part } from './endpoint';

export function summarise(endpoints: readonly LocalEndpoint[], leftOut: readonly string[], port: number): string {
  const all = endpoints.flatMap((endpoint) => endpoint.parts.map((part) => ({ endpoint, part })));
  const width = Math.max(0, ...all.map(({ part }) => part.container.options.name.length));
  const rows = all.map(
    ({ endpoint, part }) => `  ${part.container.options.name.padEnd(width)}  ${stateOf(endpoint, part)}`,
  );
  if (leftOut.length > 0) rows.push(`  Left out by --only: ${quoteAll(leftOut)}`);
  const url = `http://127.0.0.1:${port}`;
  const address = port === LOCAL_PORT ? '--local' : `--endpoint-url ${url}`;
  const first = all.find(({ part }) => !part.container.obstacle && !part.variant.isShadow);
  const example =
    first &&
    `Try: ${COMMAND_NAME} invoke ${first.endpoint.options.name} FILE${flagsFor(first.endpoint, first.part)} ${address}`;
  return ['', ...rows, '', ...(example ? [example] : []), `Listening on ${url}`].join('\n');
}

function flagsFor({ options }: LocalEndpoint, { component, container }: Part): string {
  if (options.definition.asyncInference) return ' --async';
  if (component) return ` --component ${shellWord(component.componentName ?? component.constructId)}`;
  return container.options.definition.isMultiModel ? ' --target-model NAME' : '';
}

function stateOf(endpoint: LocalEndpoint, part: Part): string {
  const { obstacle, archives, options } = part.container;
  if (obstacle) return `not running: ${obstacle}`;
  const state = options.definition.isMultiModel
    ? `loads on first call: ${quoteAll([...archives.keys()])}`
    : part.startsCold
      ? 'starts on first call'
      : 'ready';
  const { endpointName } = endpoint.options.definition;
  const onAws = [endpointName, part.component?.componentName].filter(Boolean).join(', component ');
  const isAliased = onAws && (part.component || (part === endpoint.parts[0] && endpointName !== options.name));
  return `${state}${shareOf(endpoint, part)}${isAliased ? ` (on AWS: ${onAws})` : ''}`;
}

function shareOf({ options }: LocalEndpoint, { variant }: Part): string {
  const production = options.definition.variants.filter(({ isShadow }) => !isShadow);
  if (production.length === 1 && !variant.isShadow) return '';
  const total = production.reduce((sum, { weight = 1 }) => sum + weight, 0);
  const percent = Number(((100 * (variant.weight ?? 1)) / total).toPrecision(3));
  return `, gets ${variant.isShadow ? 'a copy of ' : ''}${percent}% of requests`;
}
