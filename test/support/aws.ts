// Stand-ins for AWS, all on loopback, and the checks that a template must pass.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, request as forward, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import {
  CloudWatchLogsClient,
  CreateLogGroupCommand,
  CreateLogStreamCommand,
  PutLogEventsCommand,
} from '@aws-sdk/client-cloudwatch-logs';
import { expect, vi } from 'vitest';
import { folder, onCleanup, ROOT } from './files';
import { output, Program, run } from './processes';

const tool = (name: string) => join(ROOT, '.cache/aws/bin', name);

/** What moto's CloudFormation needs of `cdk deploy`. */
export const FOR_MOTO = ['--method=direct', '--no-previous-parameters'];

async function addressOf(moto: Program): Promise<string> {
  await vi.waitFor(() => expect(moto.stderr).toMatch(/Running on http:\S+\s/), 120_000);
  return /Running on (http:[\d./:]+)/.exec(moto.stderr)[1];
}

export function startMoto(): Promise<string> {
  return addressOf(new Program([tool('moto_server'), '-H', '127.0.0.1', '-p', '0']));
}

/** A moto that runs the functions of custom resources, with these variables. Their output is its own. */
export async function startMotoWithLambda(env: Record<string, string>) {
  const moto = new Program([tool('python'), join(__dirname, 'moto_with_lambda.py')], { env });
  return { moto, url: await addressOf(moto) };
}

/** The real CDK CLI in an app's folder, after its bootstrap of moto. It takes the folder's `docker` for Docker. */
export async function cdkAgainst(moto: string, cwd: string, variables: Record<string, string> = {}) {
  const env = {
    AWS_DEFAULT_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: moto,
    AWS_ENDPOINT_URL_S3: moto,
    // moto reads a template's address only under this name.
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: moto.replace('127.0.0.1', 'localhost'),
    CDK_DOCKER: join(cwd, 'docker'),
    CDK_HOME: folder(),
    ...variables,
  };
  const cdk = (...args: string[]) =>
    output([join(ROOT, 'node_modules/.bin/cdk'), ...args, '--no-notices'], { cwd, env });
  await cdk('bootstrap', 'aws://123456789012/us-east-1');
  return { cdk, env };
}

export async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Passes requests on to `target`, except those for which `refusal` gives the type and status of an error. */
export function proxy(target: string, refusal: () => [type: string, status: number] | undefined): Promise<string> {
  return listen((incoming, outgoing) => {
    const [type, status] = refusal() ?? [];
    if (type)
      return outgoing
        .writeHead(status, { 'x-amzn-ErrorType': type })
        .end(JSON.stringify({ __type: type, message: 'not now' }));
    const { method, headers } = incoming;
    incoming.pipe(
      forward(target + incoming.url, { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  });
}

/** Writes an instance's stream as SageMaker would. `instance` is of the first variant, unless it starts with another. */
export async function putLog(
  moto: string,
  owner: string | { componentName: string },
  instance: string,
  messages: string[],
) {
  const client = new CloudWatchLogsClient({ endpoint: moto });
  const names = {
    logGroupName: `/aws/sagemaker/${typeof owner === 'string' ? `Endpoints/${owner}` : `InferenceComponents/${owner.componentName}`}`,
    logStreamName: instance.startsWith('i-') ? `AllTraffic/${instance}` : instance,
  };
  await client
    .send(new CreateLogGroupCommand(names))
    .catch((error) => expect(error.name).toBe('ResourceAlreadyExistsException'));
  await client.send(new CreateLogStreamCommand(names));
  for (let start = 0; start < messages.length; start += 5000) {
    const logEvents = messages.slice(start, start + 5000).map((message) => ({ message, timestamp: Date.now() }));
    await client.send(new PutLogEventsCommand({ ...names, logEvents }));
  }
  client.destroy();
}

const WITH_NAG = `
const { App, Validations } = require(${JSON.stringify(join(ROOT, 'node_modules/aws-cdk-lib'))});
const { AwsSolutionsChecks } = require(${JSON.stringify(join(ROOT, 'node_modules/cdk-nag'))});
const { synth } = App.prototype;
App.prototype.synth = function (...args) {
  Validations.of(this).addPlugins(new AwsSolutionsChecks(this));
  return synth.apply(this, args);
};`;

/** Synthesises a built app, which must satisfy cdk-nag's AwsSolutions pack, the CDK's own validator and cfn-lint. */
export async function synthesiseStrictly(app: string, cwd?: string): Promise<string> {
  const assembly = folder();
  const env = {
    CDK_OUTDIR: assembly,
    CDK_VALIDATION: undefined,
    CDK_CONTEXT_JSON: JSON.stringify({ '@aws-cdk/core:validateAgainstDefaultRules': true }),
  };
  await output([process.execPath, '--require', join(folder({ 'nag.js': WITH_NAG }), 'nag.js'), app], { env, cwd });
  const templates = readdirSync(assembly).filter((file) => file.endsWith('.template.json'));
  // W3005 is a DependsOn that a reference implies as well, which the CDK's own constructs write.
  expect(
    await run([tool('cfn-lint'), '--ignore-checks', 'W3005', '--', ...templates], { cwd: assembly }),
  ).toMatchObject({ stdout: '', code: 0 });
  return assembly;
}
