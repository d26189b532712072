import { ServingError } from '../core/base/errors';
import { quote, suggest } from '../core/base/text';
import { temporaryStorage } from '../core/files/storage';
import { temporaryFolder } from '../core/files/temporary';
import { Listener } from '../runtime/http/listener';
import { requireEndpoints } from './app/assembly';
import { type ContainerDefinition, componentNamed, type EndpointDefinition } from './app/definitions';
import { EndpointDirectory } from './app/directory';
import { AsyncInference } from './async/async-inference';
import { addAsyncRoutes } from './async/routes';
import { Storage } from './async/storage';
import { createApi } from './local/api';
import { LocalEndpoint } from './local/endpoint';
import { HostedContainer } from './local/hosted-container';
import { PlatformError } from './local/platform-error';
import { startEndpoint } from './local/start-endpoint';
import { summarise } from './local/summary';
import { standInUrl } from './shared/s3';
import { shellWord } from './shared/shell-word';
import { stopSignal } from './shared/signals';

export interface LocalOptions {
  readonly port: number;
  readonly only?: readonly string[];
  readonly model?: readonly [endpoint: string, path: string][];
  readonly code?: readonly [endpoint: string, path: string][];
  readonly timeLimit: number;
  readonly cold?: boolean;
  readonly s3EndpointUrl?: string;
}

/** Runs a synthesised app's endpoints until told to stop. */
export async function local(assembly: string, options: LocalOptions): Promise<never> {
  const directory = new EndpointDirectory(requireEndpoints(assembly));
  const stopping = stopSignal();
  const endpoints = new Map<EndpointDefinition, LocalEndpoint>();
  const running = (name: string): LocalEndpoint => {
    const definition = directory.find(name);
    if (!definition) throw PlatformError.validation(directory.explainMissing(name));
    const endpoint = endpoints.get(definition);
    if (endpoint) return endpoint;
    const flag = `--only ${shellWord(directory.nameOf(definition))}`;
    throw PlatformError.validation(`Endpoint ${quote(name)} was left out; start smserve local with ${flag} too.`);
  };
  const s3Url = standInUrl(options.s3EndpointUrl);
  // moto takes the next port, so that a client's settings hold from one run to the next.
  const asyncInference = new AsyncInference(running, () => Storage.open(s3Url, options.port && options.port + 1));

  const api = createApi(running, options.timeLimit * 1000);
  addAsyncRoutes(api, asyncInference);

  const listener = new Listener(api);
  const scratch = temporaryFolder(temporaryStorage(), 'smserve-local-').path;
  try {
    for (const endpoint of createEndpoints(directory, options, scratch))
      endpoints.set(endpoint.options.definition, endpoint);
    const port = await listener.open('127.0.0.1', options.port);
    const start = async () => {
      await startAll([...endpoints.values()]);
      for (const endpoint of endpoints.values()) await asyncInference.announce(endpoint);
      const leftOut = directory.definitions
        .filter((each) => !endpoints.has(each))
        .map((each) => directory.nameOf(each));
      console.log(summarise([...endpoints.values()], leftOut, port));
    };
    await Promise.race([start().then(() => stopping), stopping]);
  } finally {
    await listener.close();
    await asyncInference.stop();
    await Promise.all([...endpoints.values()].map((endpoint) => endpoint.stop()));
  }
  // Exiting removes the scratch folder, and ends any unpacking that would otherwise go on writing into it.
  process.exit(0);
}

function createEndpoints(directory: EndpointDirectory, options: LocalOptions, scratch: string): LocalEndpoint[] {
  const pathsOf = (flag: 'model' | 'code') =>
    new Map(options[flag]?.map(([name, path]) => [containerNamed(directory, name, flag), path]));
  const [modelPaths, codePaths] = [pathsOf('model'), pathsOf('code')];
  const host = (name: string, definition: ContainerDefinition) =>
    new HostedContainer({
      name,
      definition,
      modelPath: modelPaths.get(definition),
      codePath: codePaths.get(definition),
      scratch,
      print: (line) => console.log(`[${name}] ${line}`),
    });
  const isCold = options.cold ?? false;
  const chosen = options.only?.map((name) => endpointNamed(directory, name, 'only'));
  return directory.definitions
    .filter((definition) => chosen?.includes(definition) ?? true)
    .map((definition) => new LocalEndpoint({ name: directory.nameOf(definition), definition, isCold, host }));
}

function endpointNamed(directory: EndpointDirectory, name: string, flag: string): EndpointDefinition {
  const endpoint = directory.find(name);
  if (!endpoint) throw new ServingError('USAGE', `--${flag}: ${directory.explainMissing(name)}`);
  return endpoint;
}

/** An endpoint's name stands for its first variant, and ENDPOINT/NAME for another variant or for a component. */
function containerNamed(directory: EndpointDirectory, given: string, flag: string): ContainerDefinition {
  const [name = '', part] = given.split(/\/(.*)/s);
  const endpoint = endpointNamed(directory, name, flag);
  const { variants, components } = endpoint;
  const found =
    part === undefined ? variants[0] : (componentNamed(endpoint, part) ?? variants.find((each) => each.name === part));
  if (found?.container) return found.container;
  const parts = components.length > 0 ? components.map((each) => each.constructId) : variants.map((each) => each.name);
  const names = parts.map((each) => `${name}/${each}`);
  throw new ServingError('USAGE', `--${flag}: ${quote(given)} names no variant or component; ${suggest(given, names)}`);
}

async function startAll(endpoints: readonly LocalEndpoint[]): Promise<void> {
  // They start one at a time, so that a package that several need is downloaded once.
  for (const endpoint of endpoints) await startEndpoint(endpoint);
  const parts = endpoints.flatMap((endpoint) => endpoint.parts);
  if (parts.some(({ container }) => !container.obstacle)) return;
  const reasons = parts.map(({ container }) => `${container.options.name} cannot run here: ${container.obstacle}`);
  throw new ServingError('USAGE', reasons.join('\n') || 'no endpoint of the app has a model; call addComponent');
}
