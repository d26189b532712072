import { Command, InvalidArgumentError, Option } from 'commander';
import { ServingError } from '../core/base/errors';
import { ownSignals } from '../core/base/interruption';
import { integerUpTo, portNumber } from '../core/base/setting';
import { DEFAULT_VERSIONS } from '../core/python/frameworks';
import { SETTINGS } from '../core/settings/settings';
import { version } from '../package.json';
import { IMAGE_BACKENDS } from '../toolchain/image/backends';
import { ASYNC_TIMEOUT_SECONDS, LOCAL_PORT, PLATFORM_TIME_LIMIT_SECONDS } from './shared/limits';

function parserOf<T>(type: { expected: string; parse(text: string): T | undefined }): (text: string) => T {
  return (text) => {
    const value = type.parse(text);
    if (value === undefined) throw new InvalidArgumentError(`It must be ${type.expected}.`);
    return value;
  };
}

function addPair(text: string, pairs: readonly [string, string][] = []): [string, string][] {
  const [, name, path] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !path) throw new InvalidArgumentError('It must be a name, "=" and a value.');
  return [...pairs, [name, path]];
}

function addItem(text: string, items: readonly string[] = []): string[] {
  return [...items, text];
}

/** InvokeEndpointAsync has no counterpart of these options. */
const NOT_ASYNC = ['stream', 'targetModel', 'component', 'variant'];

function asyncOption(flags: string, description: string): Option {
  return new Option(flags, `${description}; implies --async`).implies({ async: true });
}

/** Adds a command with the flags that say how an archive is read. */
function archiveCommand(program: Command, name: string): Command {
  return program
    .command(name)
    .option('--code <DIR>', 'the inference script and its requirements, kept apart from the weights')
    .option('--entry-point <FILE>', 'the script, such as score.py, where more than one file could be it')
    .option(
      '--compatible-with <IMAGE>',
      'the AWS image that it was made for, such as sagemaker-xgboost:1.7-1',
      parserOf(SETTINGS.compatibleWith.type),
    );
}

/** Each command is imported only when it runs, so that none pays for another's libraries. */
function createProgram(): Command {
  const program = new Command('smserve').description('Serve, try and call SageMaker endpoints').version(version);
  program.showHelpAfterError('Add --help for usage.');

  archiveCommand(program, 'check')
    .description('find what would fail a deploy, and show what the archive holds')
    .argument('<MODEL>', 'a folder or archive, or one config.pbtxt')
    .option('--json', 'print the models and findings as JSON')
    .option('--offline', 'do not ask the package index which versions the requirements resolve to')
    .option('--run', 'also install what it needs, load it, and send it a request')
    .option('--request <FILE>', 'the request for --run, in place of a made-up one')
    .option('--default-model <NAME>', 'the model that handles requests, where more than one could')
    .option('--instance-type <TYPE>', 'also check it against an instance type, such as ml.g5.xlarge')
    .option('--network-isolation', 'also check it for an endpoint that has no network')
    .action(async (model, options) => (await import('./check.js')).check(model, options));

  program
    .command('local')
    .description('run the endpoints of a synthesised CDK app behind the SageMaker Runtime API, on loopback')
    .argument('[CDK_OUT]', 'the folder that cdk synth wrote', 'cdk.out')
    .option('--port <N>', 'the port; 0 takes a free one', parserOf(portNumber), LOCAL_PORT)
    .option('--watch', 'follow edits to the models, their code and the app, with no packing')
    .addOption(
      new Option('--app <COMMAND>', "what runs the app, in place of cdk.json's command; implies --watch").implies({
        watch: true,
      }),
    )
    .option('--only <ENDPOINT>', 'run this endpoint, and leave out those that are not named (repeatable)', addItem)
    .option(
      '--model <ENDPOINT=PATH>',
      'a local copy of models that are in a bucket; ENDPOINT/NAME is a variant or a component (repeatable)',
      addPair,
    )
    .option('--code <ENDPOINT=DIR>', 'a local copy of code that is in a bucket (repeatable)', addPair)
    .option(
      '--s3-endpoint-url <URL>',
      'the S3 server for asynchronous endpoints (default: AWS_ENDPOINT_URL_S3, or else a moto_server of its own)',
    )
    .option('--cold', 'start what scales to zero, and serverless endpoints, only at their first request')
    .option(
      '--time-limit <SECONDS>',
      'how long a real-time invocation may take',
      parserOf(SETTINGS.timeoutSeconds.type),
      PLATFORM_TIME_LIMIT_SECONDS,
    )
    .action(async (directory, options) => (await import('./local.js')).local(directory, options));

  program
    .command('invoke')
    .description('send one request to an endpoint, on AWS or under smserve local')
    .argument('<ENDPOINT>', "the endpoint's name")
    .argument(
      '[FILE]',
      'the request: JSON, .npy, text, an image or audio; - reads standard input; with --async, also an s3:// address',
    )
    .option('--json <JSON>', 'send this JSON')
    .option('--text <TEXT>', 'send this text')
    .option('--input <NAME=FILE>', 'send a .npy, text or image file as one named input (repeatable)', addPair)
    .option('--content-type <TYPE>', 'the content type, in place of the one that the file suggests')
    .option('--target-model <NAME>', 'the archive to call, on a multi-model endpoint')
    .option('--component <NAME>', 'the inference component to call')
    .option('--variant <NAME>', 'the variant to call, in place of one chosen by the weights')
    .option('--model <NAME>', 'the model to call inside the archive')
    .addOption(
      new Option('--stream', 'print the response as it arrives, through the response stream API').conflicts([
        'targetModel',
        'output',
      ]),
    )
    .addOption(
      new Option('--async', 'queue the request on an asynchronous endpoint, and wait for its response').conflicts(
        NOT_ASYNC,
      ),
    )
    .addOption(asyncOption('--no-wait', 'print where the response will be, and do not wait for it').conflicts('output'))
    .addOption(
      asyncOption('--upload-to <S3_FOLDER>', "where to put the request (default: the endpoint's input folder)"),
    )
    .addOption(
      asyncOption(
        '--time-limit <SECONDS>',
        `how long the model may take (default: ${ASYNC_TIMEOUT_SECONDS.usual})`,
      ).argParser(parserOf(integerUpTo(ASYNC_TIMEOUT_SECONDS.most))),
    )
    .addOption(asyncOption('--s3-endpoint-url <URL>', 'reach the server that stands in for S3 at this address'))
    .option('--local', `call smserve local, on port ${LOCAL_PORT}`)
    .option('--endpoint-url <URL>', 'call the SageMaker Runtime API at this address')
    .option('--region <REGION>', 'the AWS region')
    .option('-o, --output <FILE>', 'write the response to a file, byte for byte')
    .action(async (endpoint, file, options) => (await import('./invoke.js')).invoke(endpoint, file, options));

  program
    .command('diagnose')
    .description('say why an endpoint failed, from CloudWatch Logs or a saved log')
    .argument('[ENDPOINT]', "the endpoint's name, or its construct id")
    .option('--file <LOG>', 'a saved log, as text, CSV or JSON; - reads standard input')
    .option('--component <NAME>', "read only this inference component's logs")
    .addOption(new Option('--variant <NAME>', "read only this variant's logs").conflicts('component'))
    .option('--app <CDK_OUT>', 'the synthesised app in which to look a construct id up', 'cdk.out')
    .option('--region <REGION>', 'the AWS region')
    .option('--endpoint-url <URL>', 'call CloudWatch Logs at this address')
    .option('--json', 'print the diagnosis as JSON')
    .action(async (endpoint, options) => (await import('./diagnose.js')).diagnose(endpoint, options));

  program
    .command('cost')
    .description("print each endpoint's monthly cost at its least and its most, from AWS's price list")
    .argument('[CDK_OUT]', 'the folder that cdk synth wrote', 'cdk.out')
    .option('--region <REGION>', 'the region of stacks that name none (default: AWS_REGION or AWS_DEFAULT_REGION)')
    .option('--prices <FILE_OR_URL>', "a saved copy of SageMaker's price list, or its address")
    .option('--offline', 'use the cached price list whatever its age, and download nothing')
    .option('--json', 'print the costs as JSON')
    .action(async (directory, options) => (await import('./cost.js')).cost(directory, options));

  archiveCommand(program, 'serve')
    .description("serve a model under SageMaker's container contract")
    .argument(
      '[MODEL]',
      'a folder or archive (default: /opt/ml/model); with --multi-model, the folder that loads must lie under (default: /opt/ml/models)',
    )
    .option('--multi-model', 'load models on request, through /models')
    .option('--host <H>', 'the address to listen on (default: 127.0.0.1, and every address in the image)')
    .option('--port <N>', 'the port; 0 takes a free one (default: 8080)', parserOf(portNumber))
    .action(async (model, options) => (await import('./serve.js')).serve(model, options));

  archiveCommand(program, 'lock')
    .description('fix the Python and every package version in a file, which the image then follows')
    .argument('<MODEL>', 'a folder, or with --code an archive')
    .action(async (model, options) => (await import('./lock.js')).lock(model, options));

  archiveCommand(program, 'pack')
    .description('write a reproducible model.tar.gz')
    .argument('<MODEL>', 'a folder or archive')
    .requiredOption('-o, --output <FILE>', 'the archive to write')
    .action(async (model, options) => (await import('./pack.js')).pack(model, options));

  archiveCommand(program, 'image')
    .description('write the Docker build context for these models, as synthesis does')
    .argument('[MODEL...]', 'folders or archives; with none, name what the image needs with --backend')
    .requiredOption('-o, --output <DIR>', 'the folder to write')
    .option('--gpu', 'the CUDA image, in place of the one for the CPU')
    .option('--backend <NAME>', `add one of ${IMAGE_BACKENDS.join(', ')} (repeatable)`, addItem)
    .option('--requirement <SPEC>', 'add a requirement to every Python environment (repeatable)', addItem)
    .option('--apt <PACKAGE>', 'add a Debian package (repeatable)', addItem)
    .option('--framework <NAME=VERSION>', 'the version of tensorflow, torch, tensorrt or dali (repeatable)', addPair)
    .option(
      '--python-version <VERSION>',
      `the version of Python (default: ${DEFAULT_VERSIONS.python}, if the pins allow)`,
    )
    .option('--resolve-as-of <DAY>', 'resolve what is not pinned as of this day, such as 2023-03-01, or today')
    .option('--cuda-version <VERSION>', `the version of CUDA, which implies --gpu (default: ${DEFAULT_VERSIONS.cuda})`)
    .option('--node-image <IMAGE>', 'the image that Node 24 comes from (default: node:24-bookworm-slim)')
    .option('--base-image <IMAGE>', 'the Debian or Ubuntu image to build on (default: the Node image)')
    .option('--python-index-url <URL>', 'a private index, which is searched before the public one')
    .action(async (models, options) => (await import('./image.js')).image(models, options));

  return program;
}

export async function main(argv: readonly string[]): Promise<void> {
  process.env.ORT_DISABLE_TELEMETRY = '1';
  ownSignals();
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    console.error(error instanceof ServingError ? `error: ${error.message}` : error);
    process.exitCode = 1;
  }
}
