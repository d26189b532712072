import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { messageOf } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { AsyncDefinition } from '../app/definitions';
import type { LocalEndpoint } from '../local/endpoint';
import { PlatformError } from '../local/platform-error';
import { WRONG_INFERENCE_TYPE } from '../shared/limits';
import { type LocalStorage, objectAt } from '../shared/s3';
import { AsyncJob } from './job';
import { RequestQueue } from './queue';
import type { AsyncRequest } from './read-request';
import type { Storage } from './storage';

/** Plays SageMaker's part for asynchronous endpoints. Its queues go by name, and so outlive an endpoint's containers. */
export class AsyncInference {
  private readonly queues = new Map<string, RequestQueue>();
  private readonly stopping = new AbortController();
  private storage?: Promise<Storage>;

  constructor(
    private readonly endpointNamed: (name: string) => LocalEndpoint,
    /** It is called once at most, and only for an app that has an asynchronous endpoint. */
    private readonly openStorage: () => Promise<Storage>,
  ) {
    setMaxListeners(0, this.stopping.signal);
  }

  /** Creates an endpoint's buckets, and says where they are. Without S3 it only warns, since InvokeEndpoint still works. */
  async announce(endpoint: LocalEndpoint): Promise<void> {
    if (!endpoint.options.definition.asyncInference || endpoint.parts.every(({ container }) => container.obstacle))
      return;
    try {
      const { definition, storage } = await this.prepare(endpoint);
      const server = `${storage.url}${storage.isOwn ? ' (moto_server, which forgets all when this stops)' : ''}`;
      endpoint.sayOnce(`note: it is asynchronous; put requests under ${definition.inputPath}, in the S3 at ${server}`);
    } catch (error) {
      endpoint.sayOnce(`warning: ${messageOf(error)}`);
    }
    if (endpoint.options.definition.asyncInference.hasNotifications)
      endpoint.sayOnce('note: SNS notifications are not sent here; poll the output and failure locations');
  }

  async storageOf(name: string): Promise<LocalStorage> {
    const { definition, storage } = await this.prepare(this.endpointNamed(name));
    return { s3Url: storage.url, inputPath: definition.inputPath };
  }

  async enqueue(name: string, request: AsyncRequest): Promise<AsyncJob> {
    const endpoint = this.endpointNamed(name);
    const { definition, storage } = await this.prepare(endpoint);
    if (typeof request.input === 'string' && !addressOf(request.input).startsWith(definition.inputPath))
      endpoint.sayOnce(
        `warning: an input is outside ${definition.inputPath}, and on AWS the endpoint reads only there unless you grant it more`,
      );
    const job = new AsyncJob({
      request,
      definition,
      storage,
      stopping: this.stopping.signal,
      route: () => this.endpointNamed(name).route({}),
      print: endpoint.route({}).container.options.print,
    });
    const queue = this.queues.get(endpoint.options.name) ?? new RequestQueue();
    this.queues.set(endpoint.options.name, queue);
    queue.concurrency = definition.maxConcurrent ?? availableParallelism();
    queue.add(job);
    return job;
  }

  /** Fails every request that has no response yet. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.queues.values()].map((queue) => queue.close()));
  }

  private async prepare(endpoint: LocalEndpoint): Promise<{ definition: AsyncDefinition; storage: Storage }> {
    const {
      name,
      definition: { asyncInference: definition },
    } = endpoint.options;
    if (!definition)
      throw PlatformError.validation(
        `Endpoint ${name} ${WRONG_INFERENCE_TYPE}. It has no asyncInference, so call InvokeEndpoint.`,
      );
    for (const { container } of endpoint.parts) container.assertRunsHere();
    this.storage ??= this.openStorage();
    const storage = await this.storage;
    await storage.createBuckets([definition.outputPath, definition.failurePath]);
    return { definition, storage };
  }
}

function addressOf(location: string): string {
  try {
    const { Bucket, Key } = objectAt(location);
    if (Key) return `s3://${Bucket}/${Key}`;
  } catch {
    // An https address whose escapes cannot be read names no object either.
  }
  throw PlatformError.validation(`InputLocation ${quote(location)} names no object; give s3://BUCKET/KEY.`);
}
