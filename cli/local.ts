import { ServingError } from '../core/base/errors';
import { quoteAll } from '../core/base/text';
import { temporaryStorage } from '../core/files/storage';
import { temporaryFolder } from '../core/files/temporary';
import { Listener } from '../runtime/http/listener';
import { createApi } from './local/api';
import { type EndpointDefinition, readEndpoints } from './local/assembly';
import { EndpointDirectory } from './local/directory';
import { LocalEndpoint } from './local/endpoint';
import { PlatformError } from './local/platform-error';
import { COMMAND_NAME } from './shared/command-name';
import { LOCAL_PORT } from './shared/limits';
import { stopSignal } from './shared/signals';

export interface LocalOptions {
  readonly port: number;
  readonly model?: readonly [endpoint: string, path: string][];
  readonly code?: readonly [endpoint: string, path: string][];
  readonly timeLimit: number;
}

/** Runs a synthesised app's endpoints until told to stop. */
export async function local(assembly: string, options: LocalOptions): Promise<never> {
  const directory = new EndpointDirectory(readEndpoints(assembly));
  if (directory.definitions.length === 0) {
    throw new ServingError(
      'USAGE',
      `the app in ${assembly} has no endpoint from cdk-sagemaker-serving; add one and run npx cdk synth`,
    );
  }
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
    new Map(
      options[flag]?.map(([name, path]) => {
        const definition = directory.find(name);
        if (!definition) throw new ServingError('USAGE', `--${flag}: ${directory.explainMissing(name)}`);
        return [definition, path];
      }),
    );
  const [modelPaths, codePaths] = [pathsOf('model'), pathsOf('code')];
  return directory.definitions.map((definition) => {
    const name = directory.nameOf(definition);
    const print = (line: string) => console.log(`[${name}] ${line}`);
    return new LocalEndpoint({
      name,
      definition,
      modelPath: modelPaths.get(definition),
      codePath: codePaths.get(definition),
      scratch,
      print,
    });
  });
}

async function startAll(endpoints: readonly LocalEndpoint[], port: number): Promise<void> {
  const runnable = endpoints.filter((endpoint) => !endpoint.obstacle);
  const [first] = runnable;
  if (!first) {
    throw new ServingError(
      'USAGE',
      endpoints.map(({ options, obstacle }) => `${options.name} cannot run here: ${obstacle}`).join('\n'),
    );
  }
  // They start one at a time, so that a package that several need is downloaded once.
  for (const endpoint of runnable) {
    await endpoint.start().catch((error: unknown) => {
      throw ServingError.from(error).within(`${endpoint.options.name} would not pass the ping health check`);
    });
  }

  const url = `http://127.0.0.1:${port}`;
  const width = Math.max(...endpoints.map(({ options }) => options.name.length));
  const rows = endpoints.map((endpoint) => `  ${endpoint.options.name.padEnd(width)}  ${summarise(endpoint)}`);
  const target = first.options.definition.isMultiModel ? ' --target-model NAME' : '';
  const address = port === LOCAL_PORT ? '--local' : `--endpoint-url ${url}`;
  console.log(
    [
      '',
      ...rows,
      '',
      `Try: ${COMMAND_NAME} invoke ${first.options.name} FILE${target} ${address}`,
      `Listening on ${url}`,
    ].join('\n'),
  );
}

function summarise({ obstacle, archives, options }: LocalEndpoint): string {
  if (obstacle) return `not running: ${obstacle}`;
  const { isMultiModel, endpointName } = options.definition;
  const alias = endpointName && endpointName !== options.name ? ` (on AWS: ${endpointName})` : '';
  return `${isMultiModel ? `loads on first call: ${quoteAll([...archives.keys()])}` : 'ready'}${alias}`;
}
