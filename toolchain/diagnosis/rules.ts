// What the containers print when they fail, with root causes before their symptoms. docs/diagnosis.md lists the codes.

import { quote } from '../../core/base/text';
import { packageOfModule } from '../../core/python/modules';

export type Container = 'bundled' | 'triton' | 'tensorflow' | 'pytorch' | 'unknown';

export interface Rule {
  readonly code: string;
  readonly pattern: RegExp;
  /** `parts` is the pattern's groups that matched. */
  explain(parts: readonly string[], container: Container): [cause: string, fix: string];
}

/** Lines that look alarming, and that healthy containers print too. */
export const HARMLESS = new RegExp(
  [
    'urllib3\\.connectionpool:Retrying',
    'Could not load dynamic library',
    'failed call to cuInit',
    'pinned (system )?memory|CUDA memory pool|CudaDriverHelper|unable to get number of (CUDA|GPU)',
    "pip's dependency resolver",
    // These come from TorchServe's metrics collector, and from its second try at a handler that failed to import.
    "No module named '(nvgpu|pynvml|ts\\.torch_handler\\.[\\w.]+)'|NVMLError",
    '\\b(User|Future|Deprecation|Runtime)Warning: ',
    // These are the bundled runtime's own warnings, which it logs before it tries to load a model.
    '; (add|correct) .*(requirements\\.txt|the line)',
  ].join('|'),
);

const CHECK = 'smserve check MODEL names the file and the line';

const WHERE_REQUIREMENTS_GO: Readonly<Record<Container, string>> = {
  bundled: "to the archive's requirements.txt, and deploy again",
  tensorflow:
    'to code/requirements.txt. This container reads no other, and skips that one if there is a code/lib, ' +
    "which is where the SageMaker SDK's `dependencies` go. Runtime.tensorflow packs both as it needs them",
  pytorch: 'to code/requirements.txt. This container does not install that on a multi-model endpoint',
  triton:
    "to an environment that EXECUTION_ENV_PATH names, since Triton's image installs no requirements.txt; " +
    'or use Runtime.bundled(), which does',
  unknown: 'to code/requirements.txt',
};

function rule(code: string, patterns: readonly RegExp[], explain: Rule['explain']): Rule {
  return { code, pattern: new RegExp(patterns.map(({ source }) => source).join('|')), explain };
}

export const RULES: readonly Rule[] = [
  rule('WRONG_ARCHITECTURE', [/exec format error/], () => [
    'the image was built for another processor',
    'build it with --platform linux/amd64',
  ]),
  rule('NO_ENTRY_POINT', [/exec: \\?"serve\\?": executable file not found/, /serve: (?:command )?not found/], () => [
    "the image does not take SageMaker's argument, serve",
    'give it an ENTRYPOINT that does, or use an inference image in place of a training one',
  ]),
  rule('DISK_FULL', [/No space left on device/], () => [
    'the disk, or the shared memory in /dev/shm, is full',
    'choose a larger instance type or volumeSize, or start fewer Python workers',
  ]),
  rule(
    'INSTALL_NO_NETWORK',
    [/Retrying \(Retry\(total=0.*: \/simple\//, /Failed to fetch: `https?:.*\/simple\//],
    () => [
      'packages are installed at start, and the index cannot be reached',
      'put them in the image, as Runtime.bundled() does, or give the VPC a route to an index',
    ],
  ),
  rule(
    'INSTALL_FAILED',
    [
      /No matching distribution found for (\S+)/,
      /Failed (?:building wheel for|to build) `?([^\s`]+)/,
      /Because (\S+) was not found in the package registry/,
      /failed to install required packages/,
    ],
    ([name]) => [
      `${name ? `the requirement ${quote(name)}` : 'a requirement'} could not be installed`,
      "correct its name, or choose a version that exists for the container's Python",
    ],
  ),
  rule(
    'DRIVER_TOO_OLD',
    [
      /CUDA driver version is insufficient/,
      /NVIDIA driver on your system is too old/,
      /CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|unsupported display driver/,
      /requires NVIDIA Driver Release/,
    ],
    () => [
      "the host's GPU driver does not suit the image's CUDA, or the instance has no GPU",
      'set inferenceAmiVersion: al2-ami-sagemaker-inference-gpu-3-1 for CUDA 12, and al2023-ami-sagemaker-inference-gpu-4-1 for CUDA 13',
    ],
  ),
  rule(
    'MODULE_MISSING',
    [/(?:ModuleNotFoundError|ImportError): No module named '?([\w.]+)/],
    ([name = ''], container) => [
      `the model's code imports ${quote(name)}, which is not installed`,
      `add ${packageOfModule(name.split('.')[0] ?? '')} ${WHERE_REQUIREMENTS_GO[container]}`,
    ],
  ),
  rule('LIBRARY_MISSING', [/(?:ImportError|OSError): .*?(lib[\w.+-]+): cannot open shared object/], ([name = '']) => [
    `a package needs the system library ${quote(name)}, which the image lacks`,
    name.startsWith('libGL')
      ? 'require opencv-python-headless in place of opencv-python'
      : 'add its Debian package with Runtime.bundled({ aptPackages })',
  ]),
  rule('PYTHON_SYNTAX', [/\b((?:Syntax|Indentation|Tab)Error: .*)/], ([error]) => [
    `the container's Python cannot read a file: ${error}`,
    `correct it, or use a later Python; ${CHECK}`,
  ]),
  rule(
    'GPU_OUT_OF_MEMORY',
    [
      /CUDA (?:error: |failure 2: )?out of memory/,
      /CUDA_ERROR_OUT_OF_MEMORY/,
      /CUBLAS_STATUS_ALLOC_FAILED/,
      /OOM when allocating tensor.*GPU/,
    ],
    () => ["the GPU's memory ran out", 'use fewer workers or smaller batches, or a type with a larger GPU'],
  ),
  // This comes before the memory rule, because gunicorn blames memory for the kill that follows a timeout.
  rule('WORKER_TIMEOUT', [/WORKER TIMEOUT/, /Backend worker did not respond in given time/], () => [
    'a worker took longer than its time limit to load or to respond',
    'raise SAGEMAKER_GUNICORN_TIMEOUT_SECONDS for TensorFlow, or SAGEMAKER_MODEL_SERVER_TIMEOUT for PyTorch',
  ]),
  rule(
    'OUT_OF_MEMORY',
    [/\bMemoryError\b/, /std::bad_alloc/, /Cannot allocate memory/, /Perhaps out of memory/, /heap out of memory/],
    () => ['memory ran out', 'lower workersPerVcpu, or choose a larger instance type'],
  ),
  rule(
    'GPU_MISSING',
    [/but no GPUs are available/, /torch\.cuda\.is_available\(\) is False/, /Found no NVIDIA driver/],
    () => [
      'the model needs a GPU, and the container has none',
      "choose a GPU type and a GPU image, or put the model on the CPU with KIND_CPU or map_location='cpu'",
    ],
  ),
  rule('READ_ONLY', [/Read-only file system: '(\/opt\/ml[^']*)'/], ([path = '']) => [
    `the code writes to ${quote(path)}, and SageMaker mounts models read-only`,
    'write under /tmp',
  ]),
  rule(
    'PLAN_MISMATCH',
    [/engine plan file is (?:not compatible|generated on an incompatible)/, /Serialization assertion .*[vV]ersion/],
    () => [
      'the TensorRT plan was built by another version, or for another GPU',
      "build it again with the image's TensorRT, on the endpoint's kind of GPU",
    ],
  ),
  rule('NO_SAVED_MODEL', [/no SavedModel bundles found/, /No versions of servable \S+ found/], () => [
    'the container found no SavedModel in a numbered folder',
    'pack it as 1/saved_model.pb, as Runtime.tensorflow does',
  ]),
  rule('HANDLER_INCOMPLETE', [/Handlers are not implemented correctly/], () => [
    'inference.py defines neither handler, nor both input_handler and output_handler',
    'define the missing one',
  ]),
  rule(
    'NO_MODEL_FN',
    [
      /Please provide a model_fn implementation/,
      /Exactly one \.pth or \.pt file is required/,
      /Please ensure model is saved using torchscript/,
    ],
    () => [
      'no model_fn was found, and the default one loads only a lone TorchScript file',
      'define model_fn in code/inference.py, or name your script in SAGEMAKER_PROGRAM',
    ],
  ),
  rule('TRITON_LAYOUT', [/ERROR: Incorrect directory structure/, /ERROR: No model found in model repository/], () => [
    "Triton's image needs each model in a folder of its own, at the top of the archive",
    'pack it as NAME/config.pbtxt and NAME/1/, as Runtime.triton does',
  ]),
  rule(
    'TRITON_DEFAULT_MODEL',
    [
      /ERROR: More than 1 model directory found/,
      /SAGEMAKER_TRITON_DEFAULT_MODEL_NAME (\S+) does not exist/,
      /failed to poll model '([^']+)': model not found/,
    ],
    ([name]) => [
      name
        ? `the default or preloaded model ${quote(name)} is not a folder at the top of the archive`
        : 'the archive has several folders, and no default model is set',
      'set defaultModel, or SAGEMAKER_TRITON_DEFAULT_MODEL_NAME, to the folder of the entry model',
    ],
  ),
  rule('CONFIG_SYNTAX', [/Error parsing text-format inference\.ModelConfig: (.*)/], ([reason]) => [
    `a config.pbtxt does not parse: ${reason}`,
    `correct it; ${CHECK}`,
  ]),
  rule(
    'NO_VERSION_FOLDER',
    [/at least one version must be available under the version policy of model '([^']+)'/],
    ([name = '']) => [
      `model ${quote(name)} has no numbered folder that Triton accepts`,
      `add ${name}/1/, with no leading zeros; an ensemble needs an empty one, which git and zip drop`,
    ],
  ),
  rule('BACKEND_MISSING', [/unable to find (?:backend library for backend '|'libtriton_)(\w+)/], ([name = '']) => [
    `the image has no backend ${quote(name)}`,
    name === 'tensorflow'
      ? 'use Triton 25.02 or earlier, or Runtime.bundled()'
      : "correct the config's backend, or use an image that has it",
  ]),
  rule('STEP_MISSING', [/ensemble (\S+) contains models that are not available[^:]*: (.*)/], ([name = '', steps]) => [
    `ensemble ${quote(name)} has steps that are not in the archive: ${steps}`,
    `correct the names; ${CHECK}`,
  ]),
  rule(
    'MODEL_NOT_LOADED',
    [/Model \\?'([^'\\]+)\\?' is not ready/, /Request for unknown model: '([^']+)'/],
    ([name = '']) => [
      `model ${quote(name)} was called, but is not loaded: Triton's image loads only the default model and its ensemble steps`,
      `list it in preloadModels, or add --load-model=${name} to SAGEMAKER_TRITON_ADDITIONAL_ARGS`,
    ],
  ),
];

/** These rules apply when no known cause is found. Each quotes the reason from the log itself. */
export const FALLBACK_RULES: readonly Rule[] = [
  rule(
    'LOAD_FAILED',
    [
      /failed to load '([^']+)' version \d+: (.*)/,
      /Poll failed for model directory '([^']+)': (.*)/,
      /Invalid argument: in ensemble ([^,]+), (.*)/,
      /Loading servable: \{name: (\S+) version: \d+\} failed: (.*)/,
    ],
    ([name = '', reason]) => [
      `model ${quote(name)} failed to load: ${reason}`,
      'fix what it names; smserve check --run MODEL repeats the load on your machine',
    ],
  ),
  rule(
    'EXCEPTION',
    [/(?:^|- |: )(?!java\.|org\.|io\.|[\w.]*ModelError)((?:\w+\.)*[A-Z]\w*(?:Error|Exception): .*)/],
    ([error]) => [
      `an exception was raised: ${error}`,
      'fix the code; smserve check --run MODEL repeats the load on your machine',
    ],
  ),
  rule(
    'WORKER_DIED',
    [/Worker died/, /Stub process .* is not healthy/, /Segmentation fault|Signal \(11\) received/],
    () => [
      'a worker ended with no reason given, which most often is a lack of memory, and otherwise a crash in native code',
      "see the endpoint's MemoryUtilization; if that is high, lower workersPerVcpu or choose a larger type",
    ],
  ),
];
