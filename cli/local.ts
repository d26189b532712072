import { ServingError } from '../core/base/errors';
import { quote, suggest } from '../core/base/text';
import { temporaryStorage } from '../core/files/storage';
import { temporaryFolder } from '../core/files/temporary';
import { Listener } from '../runtime/http/listener';
import { requireEndpoints } from './app/assembly';
import { type ContainerDefinition, componentNamed, type EndpointDefinition } from './app/definitions';
import { EndpointDirectory } from './app/directory';
import { createApi } from './local/api';
import { LocalEndpoint, type Part } from './local/endpoint';
import { HostedContainer } from './local/hosted-container';
import { PlatformError } from './local/platform-error';
import { summarise } from './local/summary';
import { stopSignal } from './shared/signals';

export interface LocalOptions {
  readonly port: number;
  readonly model?: readonly [endpoint: string, path: string][];
  readonly code?: readonly [endpoint: string, path: string][];
  readonly timeLimit: number;
  readonly cold?: boolean;
}

/** Runs a synthesised app's endpoints until told to stop. */
export async function local(assembly: string, options: LocalOptions): Promise<never> {
  const directory = new EndpointDirectory(requireEndpoints(assembly));
  const stopping = stopSignal();
  const endpoints = new Map<EndpointDefinition | undefined, LocalEndpoint>();
  const api = createApi((name) => {
    const endpoint = endpoints.get(directory.find(name));
    if (!endpoint) throw PlatformError.validation(directory.explainMissing(name));
    return endpoint;
  }, options.timeLimit * 1000);

  const listener = new Listener(api);
  const scratch = temporaryFolder(temporaryStorage(), 'smserve-local-').path;
  try {
    for (const endpoint of createEndpoints(directory, options, scratch))
      endpoints.set(endpoint.options.definition, endpoint);
    const port = await listener.open('127.0.0.1', options.port);
    await Promise.race([startAll([...endpoints.values()], port).then(() => stopping), stopping]);
  } finally {
    await listener.close();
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
  return directory.definitions.map(
    (definition) => new LocalEndpoint({ name: directory.nameOf(definition), definition, isCold, host }),
  );
}

/** An endpoint's name stands for its first variant, and ENDPOINT/NAME for another variant or for a component. */
function containerNamed(directory: EndpointDirectory, given: string, flag: string): ContainerDefinition {
  const [name = '', part] = given.split(/\/(.*)/s);
  const endpoint = directory.find(name);
  if (!endpoint) throw new ServingError('USAGE', `--${flag}: ${directory.explainMissing(name)}`);
  const { variants, components } = endpoint;
  const found =
    part === undefined ? variants[0] : (componentNamed(endpoint, part) ?? variants.find((each) => each.name === part));
  if (found?.container) return found.container;
  const parts = components.length > 0 ? components.map((each) => each.constructId) : variants.map((each) => each.name);
  const names = parts.map((each) => `${name}/${each}`);
  throw new ServingError('USAGE', `--${flag}: ${quote(given)} names no variant or component; ${suggest(given, names)}`);
}

async function startAll(endpoints: readonly LocalEndpoint[], port: number): Promise<void> {
  const parts = endpoints.flatMap((endpoint) => endpoint.parts);
  if (parts.every(({ container }) => container.obstacle)) {
    const reasons = parts.map(({ container }) => `${container.options.name} cannot run here: ${container.obstacle}`);
    throw new ServingError('USAGE', reasons.join('\n') || 'no endpoint of the app has a model; call addComponent');
  }
  // They start one at a time, so that a package that several need is downloaded once.
  for (const endpoint of endpoints) {
    for (const part of endpoint.parts.filter(({ container }) => !container.obstacle)) {
      const { container, startsCold } = part;
      const { name, definition, print } = container.options;
      for (const notice of definition.notices) print(`note: ${notice}`);
      if (endpoint.options.definition.isAsync) print('note: it is asynchronous on AWS, and here serves InvokeEndpoint');
      if (startsCold) continue;
      await container.start().catch((error: unknown) => {
        throw ServingError.from(error).within(`${name} would not pass the ping health check`);
      });
      await checkMemory(part);
    }
  }
  console.log(summarise(endpoints, port));
}

/** Synthesis only estimates the memory of a serverless endpoint or a component, and nothing here holds it to that. */
async function checkMemory({ variant, component, container }: Part): Promise<void> {
  const givenMib = component?.reservation.memoryMib ?? variant.serverless?.memoryMib;
  const usedMib = givenMib ? await container.usedMemoryMib() : 0;
  if (givenMib && usedMib > givenMib)
    container.options.print(
      `warning: it uses ${usedMib} MiB of memory, and on AWS it has ${givenMib} MiB; raise memory`,
    );
}
