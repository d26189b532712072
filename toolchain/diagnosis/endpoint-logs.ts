// Reads an endpoint's CloudWatch Logs. The constructs must not import this, because it brings in the AWS SDK.
import {
  CloudWatchLogsClient,
  type CloudWatchLogsClientConfig,
  GetLogEventsCommand,
  type LogStream,
  paginateDescribeLogStreams,
  ResourceNotFoundException,
} from '@aws-sdk/client-cloudwatch-logs';
import { componentLogGroupOf, logGroupOf } from '../../core/base/platform';
import { type Diagnosis, diagnose } from './diagnose';

/** Each instance has a stream, and a rollback adds healthy ones after those that failed. */
const MAX_STREAMS_READ = 10;
const MAX_STREAMS_LISTED = 500;
/** The maximum number of events to read from each end of a stream. */
const MAX_EVENTS = 10_000;

/** The instances of one deployment start together, and a rollback's within hours of them. */
const ONE_FLEET_MS = 2 * 60_000;
const ROLLBACK_MS = 3 * 3600_000;

/** Matches the line with which each container shows that it came into service. */
const IS_IN_SERVICE = /"event":"ready"|GET \/ping[^"]*" 200|Started Sagemaker HTTPService/;

/** Whose logs to read: an endpoint's, or only those of one of its variants or inference components. */
export interface LogSource {
  readonly endpointName: string;
  readonly variantName?: string;
  readonly componentName?: string;
}

export interface EndpointDiagnosis {
  readonly diagnosis?: Diagnosis;
  /** The stream that the diagnosis is of, or else the newest. */
  readonly stream?: { readonly name: string; readonly startedAt: Date; readonly messages: readonly string[] };
  readonly streamsRead: number;
}

/** CloudWatch Logs throttles at a few calls a second, for the whole account. */
export function logsClient(config: CloudWatchLogsClientConfig = {}): CloudWatchLogsClient {
  return new CloudWatchLogsClient({ maxAttempts: 8, ...config });
}

/** Diagnoses the newest fleet, or the one before if that may be a rollback's. With `since`, it reads only events from that time on. */
export async function diagnoseEndpoint(
  client: CloudWatchLogsClient,
  source: LogSource,
  since?: number,
): Promise<EndpointDiagnosis> {
  const group = groupOf(source);
  const streams = await newestStreams(client, source);
  if (!streams?.length) return { diagnosis: silence(source, streams !== undefined), streamsRead: 0 };

  let newest: EndpointDiagnosis['stream'];
  let guess: Omit<EndpointDiagnosis, 'streamsRead'> | undefined;
  let [streamsRead, earliest] = [0, 0];
  for (const { logStreamName: name = '', creationTime = 0 } of streams) {
    // Logs outlive their deployments, and an earlier deployment's problem may long have been fixed.
    if (creationTime < earliest) break;
    streamsRead++;
    const stream = { name, startedAt: new Date(creationTime), messages: await readEnds(client, group, name, since) };
    const diagnosis = diagnose(stream.messages);
    if (diagnosis && !diagnosis.isGuess) return { diagnosis, stream, streamsRead };
    newest ??= stream;
    const wasHealthy = stream.messages.some((message) => IS_IN_SERVICE.test(message));
    // An instance that came into service logged alarming words on the way, such as nginx's while the model loaded.
    const isNoise = wasHealthy && /^(UNKNOWN|UPSTREAM_DOWN)$/.test(diagnosis?.code ?? '');
    if (diagnosis && !isNoise) guess ??= { diagnosis, stream };
    earliest = Math.max(earliest, creationTime - (wasHealthy ? ROLLBACK_MS : ONE_FLEET_MS));
  }
  return { stream: newest, ...guess, streamsRead };
}

/** What the newest containers have logged from a time on. */
export async function readRecentMessages(
  client: CloudWatchLogsClient,
  source: LogSource,
  since: number,
): Promise<string[]> {
  const pages: string[][] = [];
  for (const { logStreamName = '' } of (await newestStreams(client, source)) ?? [])
    pages.push(await readEnds(client, groupOf(source), logStreamName, since));
  return pages.flat();
}

function groupOf({ endpointName, componentName }: LogSource): string {
  return componentName ? componentLogGroupOf(componentName) : logGroupOf(endpointName);
}

/** Lists a log group's newest streams. Returns undefined if there is no such group. */
async function newestStreams(client: CloudWatchLogsClient, source: LogSource): Promise<LogStream[] | undefined> {
  // A stream's name starts with its variant's, but the API cannot both filter by that and order by time.
  const [logGroupName, prefix] = [groupOf(source), source.variantName ? `${source.variantName}/` : ''];
  const streams: LogStream[] = [];
  const query = { logGroupName, orderBy: 'LastEventTime', descending: true } as const;
  try {
    for await (const { logStreams = [] } of paginateDescribeLogStreams({ client }, { ...query })) {
      streams.push(...logStreams);
      if (streams.length >= MAX_STREAMS_LISTED) break;
    }
  } catch (error) {
    if (error instanceof ResourceNotFoundException) return undefined;
    throw error;
  }
  // The old instances go on logging through a failed update, so the last event does not tell which are new.
  return streams
    .filter(({ logStreamName: name = '' }) => name.startsWith(prefix) && !name.endsWith('/data-log'))
    .sort((a, b) => (b.creationTime ?? 0) - (a.creationTime ?? 0))
    .slice(0, MAX_STREAMS_READ);
}

/** Reads both ends of a stream, because a startup failure is at its head and a failed request at its tail. */
async function readEnds(
  client: CloudWatchLogsClient,
  logGroupName: string,
  logStreamName: string,
  startTime?: number,
): Promise<string[]> {
  const read = async (startFromHead: boolean) => {
    const pages: string[][] = [];
    let nextToken: string | undefined;
    for (let count = 0; count < MAX_EVENTS; ) {
      const command = new GetLogEventsCommand({ logGroupName, logStreamName, startTime, startFromHead, nextToken });
      const { events = [], nextForwardToken, nextBackwardToken } = await client.send(command);
      pages.push(events.map(({ message = '' }) => message));
      count += events.length;
      // A page may be empty with more to come. Only getting the same token twice marks the end.
      const token = startFromHead ? nextForwardToken : nextBackwardToken;
      if (!token || token === nextToken) break;
      nextToken = token;
    }
    return (startFromHead ? pages : pages.reverse()).flat();
  };
  const head = await read(true);
  return head.length < MAX_EVENTS ? head : [...head, ...(await read(false))];
}

function silence(source: LogSource, hasGroup: boolean): Diagnosis {
  const [group, whose] = [groupOf(source), source.variantName ? ` of the variant ${source.variantName}` : ''];
  return {
    code: 'NO_LOGS',
    container: 'unknown',
    cause: `${hasGroup ? `${group} has no streams${whose}` : `there is no log group ${group}`}, so no container started, or none could write its log`,
    evidence: [],
    fix:
      "check the name and the region; an inference component has a log group of its own, which smserve diagnose ENDPOINT --component NAME reads. Then read the stack's events, which name a failed download or a lack of quota. " +
      'Otherwise the usual causes are a GPU driver too old for the image (set inferenceAmiVersion), an image that is not for linux/amd64 or does not take the argument serve, and a role that may not write this group',
  };
}
