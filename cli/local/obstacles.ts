// Tells a container that this machine cannot run from one that is broken, and would fail on AWS too. A failure counts as
// this machine's only where the endpoint on AWS has the very thing that was lacking.
import type { ServingError } from '../../core/base/errors';
import { CODE_VARIABLE } from '../../core/base/platform';
import { plural } from '../../core/base/text';
import { variableOf } from '../../core/settings/settings';
import type { ContainerDefinition } from '../app/definitions';

export interface Circumstances {
  /** The name that the flags know the container by. */
  readonly name: string;
  readonly definition: ContainerDefinition;
  /** The variables that only a deployment can give, and that neither the shell nor a flag gave. */
  readonly unsetVariables: readonly string[];
}

export interface LocalMachine {
  readonly gpus: number;
  /** As in `linux-x64`, which is what the image is. */
  readonly platform: string;
}

type Rule = (failure: ServingError, circumstances: Circumstances, machine: LocalMachine) => string | false;

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const NO_GPU = anyOf(
  /runs only on a GPU|this model has no GPU|cannot use the GPU|instance_group lists GPU/,
  /not compiled with CUDA|no NVIDIA driver|deserialize object on a CUDA device|invalid device ordinal/,
  /cudaError(NoDevice|InsufficientDriver)|CUDA_ERROR_NO_DEVICE|CUDA driver version is insufficient/,
  /lib(cuda|nvidia-ml)\.so\S*: cannot open|\b(CUDA|GPU) (is )?(not available|unavailable|required)/,
  /\b(no|needs an?|requires( an?)?) (CUDA|GPU)s?\b/,
);
const FOR_LINUX = anyOf(
  /following\s+platforms?:[\s\w`,]*manylinux\w*_x86_64/,
  /ENOEXEC|Exec format error|cannot execute binary file|not (a )?(valid )?mach-o file|invalid ELF header/,
);
const NO_TOOL = anyOf(
  /Python models need Python|is not installed and could not be downloaded|cannot install uv|npm was not found/,
);
const NO_NETWORK = anyOf(
  /\b(ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH)\b|fetch failed|error sending request/,
  /network was disabled|OfflineModeIsEnabled|Connect(ion)?(Error|Timeout)|ProxyError|couldn't connect to/,
);
const NO_INDEX_ACCESS = /cannot read https?:|401 Unauthorized|403 Forbidden|lack of valid authentication/;
const NO_AWS_SETUP = /NoCredentialsError|NoRegionError|Unable to locate credentials|CredentialsProviderError/;
const NO_LIBRARY = /cannot open shared object file|Library not loaded/;

/** The image gets these libraries whenever it gets OpenCV, so they are not in its list of packages. */
const OPENCV_LIBRARY = /\blib(GL|glib-2\.0|gthread-2\.0)\.so/;

const RULES: readonly Rule[] = [
  ({ message }, { definition: { gpus } }, machine) =>
    (gpus ?? Number.POSITIVE_INFINITY) > machine.gpus &&
    NO_GPU.test(message) &&
    (machine.gpus === 0
      ? 'it needs a GPU, and this machine has none'
      : `it needs more than this machine's ${plural(machine.gpus, 'GPU')}`),

  ({ message }, _, { platform }) =>
    platform !== 'linux-x64' &&
    FOR_LINUX.test(message) &&
    `it needs a build for Linux on x86-64, and this machine is ${platform}`,

  ({ code, message }) =>
    code === 'INSTALL_FAILED' && NO_TOOL.test(message) && 'this machine lacks a tool that the image has',

  ({ code, message }) =>
    code === 'INSTALL_FAILED' &&
    (NO_NETWORK.test(message) || NO_INDEX_ACCESS.test(message)) &&
    'its packages cannot be downloaded from here; check the network, and the address and credentials of the index',

  ({ message }, { name }) =>
    message.includes('cannot download the code') &&
    `its code is in a bucket; give a local copy with --code ${name}=DIR`,

  ({ message }) =>
    message.includes('which HF_MODEL_ID names') &&
    NO_NETWORK.test(message) &&
    'the Hugging Face Hub cannot be reached from here',

  ({ message }, { unsetVariables }) => {
    const words = message.split(/\W+/);
    const needed = unsetVariables.find((variable) => words.includes(variable));
    return needed !== undefined && `it needs ${needed}, which only a deployment can give; export it`;
  },

  ({ message }) =>
    NO_AWS_SETUP.test(message) && 'it calls AWS, and has no role here; export credentials and a region of your own',

  ({ message }, { definition }) =>
    !definition.isMultiModel &&
    message.includes('which stands for /opt/ml/model here') &&
    "it looks in /opt/ml/model, which only a container has; build the path from the model's folder",

  ({ code, message }, { definition: { awsContainer } }) =>
    awsContainer !== undefined &&
    !NO_GPU.test(message) &&
    (code === 'CONFIG_UNSUPPORTED' || message.includes('ModuleNotFoundError') || NO_LIBRARY.test(message)) &&
    `the bundled runtime only stands in for AWS's ${awsContainer} container, which may have what is missing`,

  ({ message }, { definition: { aptPackages } }) =>
    aptPackages === undefined &&
    (message.includes('ModuleNotFoundError') || NO_LIBRARY.test(message)) &&
    `its image is built elsewhere, and may have what is missing; install that here, with ${variableOf('python')} for a Python package`,

  ({ message }, { definition: { aptPackages = [] } }) => {
    const program = /No such file or directory: '([\w-]+)'|\b([\w-]+) was not found/.exec(message);
    const hasProgram = program && aptPackages.some((name) => name.split('-')[0] === (program[1] ?? program[2]));
    const hasLibrary = NO_LIBRARY.test(message) && (aptPackages.length > 0 || OPENCV_LIBRARY.test(message));
    return (hasProgram || hasLibrary) && "this machine lacks one of the image's system packages; install it";
  },
];

/** Why a container is not even started, or undefined if it is worth a try. */
export function foreseenObstacle({ name, definition, unsetVariables }: Circumstances): string | undefined {
  if (definition.hasOtherServer) return 'its image has a server of its own, which only a container engine can run';
  if (definition.hasModelData && definition.archives.size === 0 && !definition.archiveFolder)
    return `its models are in a bucket; give a local copy with --model ${name}=PATH`;
  // Without the code that it was given, the archive's own script or the default hooks would give other answers.
  if (unsetVariables.includes(CODE_VARIABLE) && definition.environment[variableOf('codeRequired')])
    return `its code is in a bucket; give a local copy with --code ${name}=DIR`;
  return undefined;
}

/** What this machine lacks, if that is why a container failed to start. It is undefined for a broken one. */
export function obstacleBehind(
  failure: ServingError,
  circumstances: Circumstances,
  machine: LocalMachine,
): string | undefined {
  return RULES.map((rule) => rule(failure, circumstances, machine)).find((reason) => reason !== false);
}
