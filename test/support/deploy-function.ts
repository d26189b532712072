// Runs the Lambda function as synthesis stages it, in this process, and plays CloudFormation for it.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { vi } from 'vitest';
import { listen } from './aws';

export interface CallOptions {
  /** The URLs of SageMaker's runtime API and its control API, if they are not served at `aws`. */
  runtime?: string;
  control?: string;
  seconds?: number;
  /** The resolved values of the function's variables, where the template has references. */
  variables?: Record<string, string>;
}

/**
 * The deploy functions of the stack `name` in an assembly, each by the id of its endpoint. `aws` is the URL of every
 * AWS API.
 */
export async function deployFunctions(assembly: string, name: string, aws: string, usual: CallOptions = {}) {
  const read = (kind: string) => JSON.parse(readFileSync(join(assembly, `${name}.${kind}.json`), 'utf8'));
  const [resources, { files }] = [read('template').Resources, read('assets')];
  const responses = [];
  const ResponseURL = await listen(async (request, response) => {
    const { 'content-length': size, 'content-type': type } = request.headers;
    responses.push({ size: Number(size), type, ...((await json(request)) as object) });
    response.end();
  });

  const resourceOf = (endpoint: string, type: string) =>
    Object.entries<{ Type: string; Properties }>(resources).find(
      ([id, { Type }]) => id.startsWith(`${endpoint}Deploy`) && Type === type,
    )[1].Properties;

  /** Invokes the function with an event, and returns what it printed. */
  async function invoke(endpoint: string, event: object, options: CallOptions = {}) {
    const { runtime = aws, control = aws, seconds = 900, variables } = { ...usual, ...options };
    const { Code, Environment } = resourceOf(endpoint, 'AWS::Lambda::Function');
    const urls = {
      AWS_ENDPOINT_URL: aws,
      AWS_ENDPOINT_URL_SAGEMAKER: control,
      AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME: runtime,
    };
    for (const [name, value] of Object.entries<string>({ ...Environment.Variables, ...variables, ...urls }))
      vi.stubEnv(name, value);
    const printed = [];
    for (const level of ['log', 'warn', 'error'] as const)
      vi.spyOn(console, level).mockImplementation((line) => printed.push(line));
    try {
      const code = resolve(assembly, files[Code.S3Key.replace('.zip', '')].source.path);
      const { handler } = createRequire(__filename)(join(code, 'index.js'));
      await handler(event, { getRemainingTimeInMillis: () => seconds * 1000 });
      return printed;
    } finally {
      vi.unstubAllEnvs();
      vi.restoreAllMocks();
    }
  }

  /** Sends a custom resource's event. `properties` override the template's, to stand in for resolved references. */
  async function send(endpoint: string, ResourceType: string, event = {}, options: CallOptions = {}, properties = {}) {
    const common = { RequestType: 'Create', ResponseURL, StackId: 's', RequestId: 'r', LogicalResourceId: 'l' };
    const ResourceProperties = { ...resourceOf(endpoint, ResourceType), ...properties };
    const printed = await invoke(endpoint, { ...common, ResourceType, ResourceProperties, ...event }, options);
    return { ...responses.pop(), printed };
  }
  return { resourceOf, invoke, send };
}

export type DeployFunctions = Awaited<ReturnType<typeof deployFunctions>>;
