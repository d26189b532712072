import { ServingError } from '../core/base/errors';
import { type Storage as Scratch, temporaryStorage } from '../core/files/storage';
import { temporaryFolder } from '../core/files/temporary';
import { Listener } from '../runtime/http/listener';
import { requireEndpoints } from './app/assembly';
import { containersOf } from './app/definitions';
import { AsyncInference } from './async/async-inference';
import { addAsyncRoutes } from './async/routes';
import { Storage } from './async/storage';
import { createApi } from './local/api';
import type { Choices } from './local/choices';
import { Fleet } from './local/fleet';
import { summarise } from './local/summary';
import { standInUrl } from './shared/s3';
import { stopSignal } from './shared/signals';
import { Sources } from './watch/sources';
import { Watcher } from './watch/watcher';

export interface LocalOptions extends Choices {
  readonly port: number;
  readonly timeLimit: number;
  readonly cold?: boolean;
  readonly s3EndpointUrl?: string;
  readonly watch?: boolean;
  readonly app?: string;
}

/** Runs a synthesised app's endpoints until told to stop. */
export async function local(assembly: string, options: LocalOptions): Promise<never> {
  const stopping = stopSignal();
  const scratch = { ...temporaryStorage(), directory: temporaryFolder(temporaryStorage(), 'smserve-local-').path };
  const fleet: Fleet = new Fleet({
    ...options,
    scratch: scratch.directory,
    announce: (endpoint) => asyncInference.announce(endpoint),
  });
  const running = (name: string) => fleet.named(name);
  const s3Url = standInUrl(options.s3EndpointUrl);
  // moto takes the next port, so that a client's settings hold from one run to the next.
  const asyncInference = new AsyncInference(running, () => Storage.open(s3Url, options.port && options.port + 1));

  const api = createApi(running, options.timeLimit * 1000);
  addAsyncRoutes(api, asyncInference);
  const listener = new Listener(api);
  try {
    const port = await listener.open('127.0.0.1', options.port);
    const serve = async () => {
      await (options.watch
        ? new Watcher(fleet, assembly, options.app, scratch).start()
        : startAll(fleet, assembly, scratch));
      console.log(summarise(fleet.endpoints, fleet.leftOut, port));
      await stopping;
    };
    await Promise.race([serve(), stopping]);
  } finally {
    await listener.close();
    await asyncInference.stop();
    await fleet.stop();
  }
  // Exiting removes the scratch folder, and ends any unpacking that would otherwise go on writing into it.
  process.exit(0);
}

async function startAll(fleet: Fleet, assembly: string, scratch: Scratch): Promise<void> {
  const sources = new Sources(scratch);
  // They start one at a time, so that a package that several need is downloaded once.
  for (const [name, synthesised] of fleet.choose(requireEndpoints(assembly))) {
    const isPacked = containersOf(synthesised).every((container) => container.sources?.isPacked !== false);
    const { definition, report = '' } = isPacked ? { definition: synthesised } : await sources.refresh(synthesised);
    if (!definition) throw new ServingError('USAGE', `${name} was not packed, and its files now have ${report}`);
    await fleet.start(name, definition);
  }
  const parts = fleet.endpoints.flatMap((endpoint) => endpoint.parts);
  if (parts.some(({ container }) => !container.obstacle)) return;
  const reasons = parts.map(({ container }) => `${container.options.name} cannot run here: ${container.obstacle}`);
  throw new ServingError('USAGE', reasons.join('\n') || 'no endpoint of the app has a model; call addComponent');
}
