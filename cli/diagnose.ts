import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, ServingError } from '../core/base/errors';
import { decodeText, plural, visible } from '../core/base/text';
import { type Diagnosis, describeDiagnosis, diagnose as diagnoseLog } from '../toolchain/diagnosis/diagnose';
import { diagnoseEndpoint, type LogSource, logsClient } from '../toolchain/diagnosis/endpoint-logs';
import { linesOf } from '../toolchain/diagnosis/log-lines';
import { messagesOfFile } from '../toolchain/diagnosis/saved-log';
import { readEndpoints } from './app/assembly';
import { componentNamed } from './app/definitions';
import { EndpointDirectory } from './app/directory';
import { type AwsOptions, clientConfig, lacksAwsSetup } from './shared/aws';
import { readInput } from './shared/read-input';

const LAST_LINES_SHOWN = 10;

export interface DiagnoseOptions extends AwsOptions {
  readonly file?: string;
  readonly app: string;
  readonly variant?: string;
  readonly component?: string;
  readonly json?: boolean;
}

interface Outcome {
  readonly diagnosis?: Diagnosis;
  /** The name of the file or log stream that was read. */
  readonly source: string;
  readonly messages: readonly string[];
}

/** Prints why an endpoint failed. The exit code is 2 if no cause is found. */
export async function diagnose(endpoint: string | undefined, options: DiagnoseOptions): Promise<void> {
  const { file, json } = options;
  if ((endpoint === undefined) === (file === undefined))
    throw new ServingError('USAGE', "give either an endpoint's name, or a saved log with --file");
  const { diagnosis, source, messages } = await (endpoint ? fromCloudWatch(endpoint, options) : fromFile(file ?? ''));
  if (!diagnosis) process.exitCode = 2;
  if (json) return console.log(JSON.stringify({ source, diagnosis: diagnosis ?? null }, undefined, 2));
  if (diagnosis) return console.log(`Read ${source}.\n\n${describeDiagnosis(diagnosis)}`);

  const last = linesOf(messages).slice(-LAST_LINES_SHOWN);
  const ending = last.map(({ number, text }) => `  ${number}: ${visible(text.slice(0, 200))}`);
  console.log(
    `Read ${source}, and found no cause.\n${last.length > 0 ? ['The log ends:', ...ending].join('\n') : 'The log is empty.'}`,
  );
}

async function fromFile(file: string): Promise<Outcome> {
  const messages = messagesOfFile(decodeText(await readInput(file)));
  return { diagnosis: diagnoseLog(messages), source: file === '-' ? 'standard input' : file, messages };
}

/** Of several sources, it reports the first with a certain cause, or else the first with any. */
async function fromCloudWatch(endpoint: string, options: DiagnoseOptions): Promise<Outcome> {
  const outcomes: Outcome[] = [];
  for (const source of sourcesOf(endpoint, options)) outcomes.push(await readLogs(source, options));
  const rank = ({ diagnosis }: Outcome) =>
    !diagnosis ? 3 : diagnosis.code === 'NO_LOGS' ? 2 : Number(!!diagnosis.isGuess);
  const best = outcomes.reduce((first, each) => (rank(each) < rank(first) ? each : first));
  const others = outcomes.length > 1 ? `, and the logs of ${plural(outcomes.length - 1, 'other')}` : '';
  return { ...best, source: best.source.replace(/;|$/, (rest) => others + rest) };
}

async function readLogs(source: LogSource, options: DiagnoseOptions): Promise<Outcome> {
  const { endpointName, variantName, componentName } = source;
  const name = componentName ?? (variantName ? `${endpointName}/${variantName}` : endpointName);
  const client = logsClient(clientConfig(options));
  try {
    const { diagnosis, stream, streamsRead } = await diagnoseEndpoint(client, source);
    const which = stream
      ? `; this is ${stream.name}, begun at ${stream.startedAt.toISOString()}. If your deploy came later, its containers logged nothing`
      : '';
    return {
      diagnosis,
      source: `${plural(streamsRead, 'stream')} of ${name}${which}`,
      messages: stream?.messages ?? [],
    };
  } catch (error) {
    const fix = lacksAwsSetup(error)
      ? 'set up AWS credentials and --region'
      : 'it needs logs:DescribeLogStreams and logs:GetLogEvents';
    throw new ServingError(
      'USAGE',
      `cannot read the logs of ${name}: ${messageOf(error)}; ${fix}, or give a saved log with --file`,
      { cause: error },
    );
  } finally {
    client.destroy();
  }
}

/**
 * The logs to read: those that the options name, or else those of each of the endpoint's components or variants. A
 * failed deploy prints no outputs, so generated names are known only to the template.
 */
function sourcesOf(given: string, { app, variant, component }: DiagnoseOptions): LogSource[] {
  const definitions = existsSync(join(app, 'manifest.json')) ? readEndpoints(app) : [];
  const definition = new EndpointDirectory(definitions).find(given);
  const endpointName = definition?.endpointName ?? given;
  if (component)
    return [
      {
        endpointName,
        componentName: (definition && componentNamed(definition, component)?.componentName) ?? component,
      },
    ];
  if (variant) return [{ endpointName, variantName: variant }];
  const { components = [], variants = [] } = definition ?? {};
  const parts = [
    ...components.flatMap(({ componentName }) => (componentName ? { endpointName, componentName } : [])),
    ...(variants.length > 1 ? variants.map(({ name }) => ({ endpointName, variantName: name })) : []),
  ];
  return parts.length > 0 ? parts : [{ endpointName }];
}
