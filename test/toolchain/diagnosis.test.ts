// The rules of smserve diagnose, and the forms in which people paste a log.
import { describe, expect, test } from 'vitest';
import { describeDiagnosis, diagnose } from '../../toolchain/diagnosis/diagnose';
import { GUESSING_RULES, RULES, STATED_RULES } from '../../toolchain/diagnosis/rules';
import { messagesOfFile } from '../../toolchain/diagnosis/saved-log';

const RETRY =
  "WARNING:urllib3.connectionpool:Retrying (Retry(total=8)) after connection broken by 'NewConnectionError('Failed to establish a new connection: [Errno 111] Connection refused')': /v1/models/model";
const TORCH = '[INFO ] W-9000-model_1-stdout MODEL_LOG - ';
const triton = (message: string) => `E0101 00:00:00.000000 9 model_lifecycle.cc:654] ${JSON.stringify(message)}`;

const ofFile = (content: string) => diagnose(messagesOfFile(content));

const CASES = [
  ['WRONG_ARCHITECTURE', 'exec /usr/local/bin/node: exec format error', 'another processor'],
  ['NO_ENTRY_POINT', '/bin/sh: 1: exec: serve: not found', 'argument, serve'],
  ['DISK_FULL', 'OSError: [Errno 28] No space left on device', 'is full'],
  [
    'INSTALL_NO_NETWORK',
    "WARNING: Retrying (Retry(total=0)) after connection broken by 'x': /simple/six/#012ERROR: No matching distribution found for six",
    'cannot be reached',
  ],
  ['INSTALL_FAILED', 'ERROR: No matching distribution found for tourch==2', "'tourch==2'"],
  ['DRIVER_TOO_OLD', 'RuntimeError: The NVIDIA driver on your system is too old (found version 11040).', 'GPU driver'],
  [
    'MODULE_MISSING',
    triton(
      "failed to load 'm' version 1: Internal: ModuleNotFoundError: No module named 'cv2'\n\nAt:\n  /opt/ml/model/m/1/model.py(1): <module>",
    ),
    "'cv2'",
  ],
  [
    'LIBRARY_MISSING',
    'ImportError: libGL.so.1: cannot open shared object file: No such file or directory',
    "'libGL.so.1'",
  ],
  ['PYTHON_SYNTAX', `${TORCH}SyntaxError: invalid syntax`, 'invalid syntax'],
  ['GPU_OUT_OF_MEMORY', 'torch.OutOfMemoryError: CUDA out of memory.', "GPU's memory"],
  ['WORKER_TIMEOUT', '[7] [CRITICAL] WORKER TIMEOUT (pid:9)#012Perhaps out of memory?', 'time limit'],
  ['OUT_OF_MEMORY', 'Worker (pid:7) was sent SIGKILL! Perhaps out of memory?', 'memory ran out'],
  ['GPU_MISSING', triton('instance group m_0 of model m has kind KIND_GPU but no GPUs are available'), 'needs a GPU'],
  ['READ_ONLY', "OSError: [Errno 30] Read-only file system: '/opt/ml/model/cache'", "'/opt/ml/model/cache'"],
  ['PLAN_MISMATCH', 'The engine plan file is not compatible with this version of TensorRT', 'another version'],
  ['NO_SAVED_MODEL', 'ValueError: no SavedModel bundles found!', 'no SavedModel'],
  [
    'HANDLER_INCOMPLETE',
    'NotImplementedError: Handlers are not implemented correctly in user script.',
    'neither handler',
  ],
  ['NO_MODEL_FN', `${TORCH}ValueError: Exactly one .pth or .pt file is required for PyTorch models: []`, 'no model_fn'],
  ['TRITON_LAYOUT', 'ERROR: Incorrect directory structure.', 'folder of its own'],
  [
    'TRITON_DEFAULT_MODEL',
    triton("failed to poll model 'absent': model not found in any model repository."),
    "'absent'",
  ],
  ['CONFIG_SYNTAX', 'Error parsing text-format inference.ModelConfig: 4:51: Expected identifier, got: ]', '4:51'],
  [
    'NO_VERSION_FOLDER',
    triton("failed to load model 'e': at least one version must be available under the version policy of model 'e'"),
    "'e'",
  ],
  [
    'BACKEND_MISSING',
    triton("failed to load 'm' version 1: unable to find backend library for backend 'tensorflow', try"),
    "'tensorflow'",
  ],
  ['STEP_MISSING', triton('ensemble all contains models that are not available or ambiguous: poler'), 'archive: poler'],
  [
    'MODEL_NOT_LOADED',
    `{"error":"TritonModelException: Failed for execute the inference request. Model 'embedder' is not ready."}`,
    "'embedder' was called",
  ],
  ['LOAD_FAILED', triton("failed to load 'm' version 1: Internal: failed to stat file m/1/model.onnx"), /model\.onnx$/],
  [
    'EXCEPTION',
    `ModelError: An error occurred#012java.lang.InterruptedException: null#012${TORCH}KeyError: 'weights'#012${TORCH}ModuleNotFoundError: No module named 'ts.torch_handler.inference'`,
    "KeyError: 'weights'",
  ],
  ['WORKER_DIED', 'BatchAggregator - Load model failed: model, error: Worker died.', 'no reason given'],
  ['NO_SCRIPT', 'Building wheel for None (setup.py): started', 'module called None'],
  [
    'PACKAGE_INCOMPATIBLE',
    'ValueError: numpy.dtype size changed, may indicate binary incompatibility',
    'another NumPy',
  ],
  [
    'IMPORT_NAME_MISSING',
    "ImportError: cannot import name 'soft' from 'markupsafe' (/x/site-packages/a.py)",
    "'markupsafe' has no 'soft'",
  ],
  ['OPTIONAL_PACKAGE_MISSING', 'ImportError: PearModel requires the timm library but it was not found', 'needs timm'],
  ['RELATIVE_IMPORT', 'ImportError: attempted relative import with no known parent package', 'outside any package'],
  ['ARGUMENTS_PARSED', 'gunicorn: error: unrecognized arguments: --workers 4', 'parse_args'],
  ['TRAINING_VARIABLE', "KeyError: 'SM_HOSTS'", 'only a training job'],
  ['GPU_UNSUPPORTED', 'RuntimeError: CUDA error: no kernel image is available', 'no code for this GPU'],
  ['DEVICE_MISMATCH', 'RuntimeError: Expected all tensors to be on the same device', 'another device'],
  ['PORT_IN_USE', 'OSError: [Errno 98] Address already in use', 'is taken'],
  ['NO_NETWORK', 'URLError: <urlopen error [Errno -3] Temporary failure in name resolution>', 'cannot reach'],
  [
    'NOT_TORCHSCRIPT',
    'RuntimeError: PytorchStreamReader failed locating file constants.pkl: file not found',
    'torch.save wrote it',
  ],
  ['PICKLE_PYTHON_MISMATCH', 'TypeError: code() takes at most 16 arguments (18 given)', 'another version of Python'],
  [
    'PICKLE_CLASS_MISSING',
    "AttributeError: Can't get attribute 'Pear' on <module '__main__' from 'x'>",
    "'Pear' in __main__",
  ],
  ['WEIGHTS_ONLY', '_pickle.UnpicklingError: Weights only load failed.', 'more than tensors'],
  ['STATE_DICT_MISMATCH', 'RuntimeError: Error(s) in loading state_dict for Pear:', 'the Pear'],
  ['STATE_DICT_AS_MODEL', "AttributeError: 'collections.OrderedDict' object has no attribute 'eval'", 'a state dict'],
  ['FILE_DAMAGED', "_pickle.UnpicklingError: invalid load key, 'v'.", 'Git LFS pointer'],
  [
    'XGBOOST_MODEL_PATH',
    'RuntimeError: Model /opt/ml/model/code cannot be loaded:#012Pickle load error=[Errno 21] Is a directory',
    'found a folder',
  ],
  ['XGBOOST_MODEL_FORMAT', 'XGBoostError: BoostLearner: wrong model format', 'another version'],
  ['NOT_A_PICKLE', "_pickle.UnpicklingError: invalid load key, '{'.", 'not the kind of pickle'],
  ['SAVED_BY_OTHER_VERSION', "AttributeError: 'OneHotEncoder' object has no attribute '_pears'", 'another version'],
  ['ONNX_VERSION', 'Unsupported model IR version: 10, max supported IR version: 9', 'later IR version'],
  ['ONNX_DAMAGED', 'Load model from /m/pear/1/model.onnx failed:Protobuf parsing failed.', 'pear/1/model.onnx'],
  ['OPERATION_MISSING', "Not found: Op type not registered 'PearOp' in binary", "'PearOp'"],
  [
    'VERSION_FOLDER_NAME',
    'Error parsing text-format tensorflow.serving.ModelServerConfig: 8:3: Expected integer',
    'not a plain number',
  ],
  ['SAVED_MODEL_INCOMPLETE', 'Could not find meta graph def matching supplied tags: { serve }', 'the tag serve'],
  ['HOOK_SIGNATURE', 'TypeError: input_fn() takes 1 positional argument but 2 were given', 'calls input_fn'],
  ['HOOKS_CONFLICT', 'ValueError: Cannot use transform_fn implementation with input_fn', 'as well as'],
  ['MAR_INVALID', 'ValueError: Expected only one class as model definition. []', 'only one class'],
  ['TASK_UNKNOWN', 'KeyError: "Unknown task pear-picking, available tasks are []"', "'pear-picking'"],
  [
    'PRETRAINED_FILE_MISSING',
    'OSError: /opt/ml/model does not appear to have a file named config.json.',
    'no config.json',
  ],
  ['REMOTE_CODE', 'ValueError: set the option `trust_remote_code=True` to remove this error.', 'code of its own'],
  ['HUB_ACCESS', 'GatedRepoError: 401', 'private or gated'],
  ['ARCHITECTURE_UNKNOWN', 'ValueError: it has model type `pear` but Transformers does not recognize this', "'pear'"],
  ['PRETRAINED_LOAD_FAILED', 'ValueError: Could not load model /m with any of the following classes: ()', 'hides why'],
  ['CONFIG_MISSING', "Could not determine backend for model 'docs' with no backend", "'docs'"],
  ['NAME_MISMATCH', "unexpected directory name 'a' for model 'b', directory name must equal model name", "name 'b'"],
  ['MODEL_FILE_MISSING', "unable to find '/m/pear/1/model.pt' for model instance 'pear'", 'pear/1/model.pt'],
  ['EXECUTION_ENV_INVALID', 'Internal: Failed to get the canonical path for /m/env.tar.gz', 'env.tar.gz'],
  ['CONFIG_MISMATCH', "Invalid argument: model 'pear', tensor 'y': the model expects 2 dimensions", "dims of 'y'"],
  ['ENSEMBLE_INVALID', 'in ensemble all, ensemble tensor t: inconsistent shape', 'inconsistent shape'],
  ['FILE_MISSING', "FileNotFoundError: [Errno 2] No such file or directory: '/opt/ml/model/p.bin'", 'p.bin'],
  [
    'QUOTA_EXCEEDED',
    "(ResourceLimitExceeded): The account-level service limit 'ml.g5.xlarge for endpoint usage' is 0",
    'ml.g5.xlarge',
  ],
  ['NO_CAPACITY', 'FailureReason: InsufficientInstanceCapacity', 'no instance of that type'],
  ['ARCHIVE_INVALID', 'Failed to extract model data archive from URL "s3://b/k"', 'could not be unpacked'],
  ['MODEL_DATA_UNREADABLE', 'Could not access model data at s3://b/k/. Please ensure', 'ends in a slash'],
  ['IMAGE_UNAVAILABLE', 'Unsupported manifest media type application/vnd.oci.image.index.v1+json', 'OCI manifest'],
  ['NOT_MULTI_MODEL_IMAGE', 'ACCESS_LOG - "GET /models HTTP/1.1" 404 0', '/models API'],
  ['TARGET_MODEL', 'Endpoint e is not a multi-model endpoint and does not support it', 'only one model'],
  ['COMPONENT_NAME', 'Inference Component Name header is required for endpoints', 'names no inference component'],
  ['COMPONENT_AT_ZERO', 'Inference Component has no capacity to process this request.', 'scaled to zero'],
  ['COMPONENT_NO_ROOM', 'There is not enough hardware resources on the instances for this endpoint', 'room for a copy'],
  ['SCALE_TO_ZERO_REFUSED', 'Min instance count needs to be greater than 0 for enabled', 'in this region'],
  ['VARIANT_SCALED', 'The variant(s) "[B]" must be deregistered as scalable targets', 'autoscaling is on'],
  ['SERVERLESS_START_TIMEOUT', 'Unable to successfully stand up your model within the allotted', '3 minutes'],
  ['RESOURCE_NOT_FOUND', 'Endpoint pear of account 111111111111 not found.', "endpoint 'pear'"],
  ['NAME_TAKEN', 'Cannot create already existing endpoint configuration "c"', 'endpoint configuration'],
  ['ENDPOINT_BUSY', 'Cannot update in-progress endpoint "e"', 'still changing'],
  ['PAYLOAD_TOO_LARGE', '413 Request Entity Too Large', 'larger than'],
  ['MODEL_LOADING', 'An error occurred (ModelNotReadyException)', 'still being downloaded'],
  ['THROTTLED', 'An error occurred (ThrottlingException)', 'throttled'],
  ['ACCESS_DENIED', 'User: u is not authorized to perform: sagemaker:InvokeEndpoint on r', 'sagemaker:InvokeEndpoint'],
  ['PARAMETER_INVALID', "1 validation error detected: Value 'a_b' at 'endpointName' failed", 'endpointName'],
  ['CONTENT_TYPE_UNSUPPORTED', '{"error": "Unsupported Media Type: image/png"}', 'image/png'],
  [
    'FEATURE_MISMATCH',
    'ValueError: X has 3 features, but Ridge is expecting 4 features as input.',
    'has 3 features, and the model was trained on 4',
  ],
  ['NOT_A_NUMBER', "ValueError: could not convert string to float: 'pear'", "'pear'"],
  ['ROWS_EXPECTED', 'ValueError: Expected 2D array, got 1D array instead:', 'two-dimensional'],
  ['NO_PREDICT', "AttributeError: 'StandardScaler' object has no attribute 'predict'", 'a StandardScaler'],
  ['INPUT_TYPE', "TypeError: ('Expecting data to be a DMatrix object, got: ', <class 'list'>)", 'DMatrix'],
  ['BODY_UNREADABLE', 'json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)', 'not in the format'],
  ['BODY_NOT_DECODED', "AttributeError: 'bytearray' object has no attribute 'get'", 'as bytes'],
  ['SIGNATURE_UNKNOWN', 'Serving signature name: "pear" not found in signature def', "no signature 'pear'"],
  ['REQUEST_FORM', '{"error": "JSON Value: 1 Type: Number is not of expected type: string"}', 'expected type: string'],
  ['INPUT_TOO_LONG', 'The size of tensor a (700) must match the size of tensor b (512) at', '700 tokens'],
  ['INPUT_MISMATCH', "unexpected shape for input 'x' for model 'm'. Expected [-1,4], got [4]", 'Expected [-1,4]'],
  ['RESPONSE_COUNT', 'model: m, number of batch response mismatched, expect: 1, got: 3.', 'exactly one item'],
  ['RESPONSE_UNWRITABLE', 'TypeError: Object of type ndarray is not JSON serializable', 'ndarray'],
  ['TRITON_API_MISUSE', "AttributeError: 'NoneType' object has no attribute 'as_numpy'", 'by a name'],
  ['QUEUE_FULL', 'Model "m" has no worker to serve inference request.', 'queue is full'],
  ['HANDLER_NOT_IMPORTED', "ModuleNotFoundError: No module named 'ts.torch_handler.pear'", 'real error is earlier'],
  ['KEY_MISSING', '{"code": 400, "message": "\\u0027pear\\u0027"}', "KeyError for 'pear'"],
  [
    'TRACEBACK_UNFINISHED',
    'Worker died.#012  File "/opt/ml/model/code/a.py", line 7, in model_fn',
    'a.py, line 7, in model_fn',
  ],
  ['NATIVE_CRASH', 'Illegal instruction (core dumped)', 'native code'],
  ['FRONT_END_FAILED', 'io.netty.handler.codec.DecoderException: x', 'Java front end'],
  ['PREDICTION_FAILED', '{"code": 503, "message": "Prediction failed"}', 'does not have it'],
  ['CONTAINER_DID_NOT_START', 'CannotStartContainerError. Please ensure', 'argument serve'],
  ['PING_FAILED', 'The primary container did not pass the ping health check.', '/ping'],
  ['INVOCATION_TIMEOUT', 'Your invocation timed out while waiting for a response', '60 seconds'],
  [
    'UPSTREAM_DOWN',
    "HTTPConnectionPool(host='localhost', port=9): Max retries exceeded with url: /v1/models/pear:predict",
    'has not started',
  ],
  ['REQUEST_FORM', "Unable to parse 'shape': not an array", "its 'shape' is missing"],
  ['INPUT_MISMATCH', "unexpected inference input 'pear' for model 'm'", "input 'pear'"],
  ['CONTENT_TYPE_UNSUPPORTED', 'Content-type image/png not supported', 'image/png'],
  ['NAME_UNDEFINED', "NameError: name 'np' is not defined", "uses 'np'"],
  ['FILE_DAMAGED', 'failed: Out of range: Read less bytes than requested', 'cut short'],
  ['PLAN_MISMATCH', "AttributeError: 'NoneType' object has no attribute 'create_execution_context'", 'TensorRT plan'],
  ['UPSTREAM_DOWN', '<title>502 Bad Gateway</title>', 'nginx'],
  ['DISK_FULL', "OSError: [Errno 28] No space left on device: '/.sagemaker/mms/models/a'", 'does not enlarge'],
  ['DISK_FULL', 'Failed to increase the shared memory pool size', '/dev/shm'],
  ['CUDNN_FAILED', 'RuntimeError: FIND was unable to find an engine to execute this computation', 'another cuDNN'],
  ['SCRIPT_NAME', 'error: Invalid distribution name or version syntax: ./pear-1.0.0', 'named by a path'],
  ['IMAGE_UNAVAILABLE', 'Please make sure all images included in the model for the variant exist', 'could not pull'],
  ['FILE_DAMAGED', "Data loss: Can't parse /m/1/saved_model.pb as binary proto", 'cut short'],
  ['PRETRAINED_FILE_MISSING', '{"message": "/m/pear/config.json not found"}', 'no config.json'],
  ['EXECUTION_ENV_INVALID', 'archive_write_header() failed with error code = -25', 'could not unpack'],
  ['STEP_OUTPUT_MISSING', "in ensemble 'e', unexpected deadlock, at least one output is not set", 'without an output'],
  ['FEATURE_MISMATCH', 'Feature size of csv inference data 3 is not', 'columns differ'],
  ['NO_PREDICT', "'tuple' object has no attribute 'predict", 'a tuple'],
  ['BODY_NOT_DECODED', "TypeError: a bytes-like object is required, not 'Body'", 'as a stream'],
  ['CONTENT_TYPE_UNSUPPORTED', 'Content type text/pear; charset=utf-8 is not supported', 'text/pear'],
  ['EXCEPTION', 'File "/opt/ml/code/a.py", line 7, in f#012assert ripe#012AssertionError', 'a.py, line 7, in f'],
  ['NO_VERSION_LOADED', "failed to load 'pear', no version is available", 'config was refused'],
  ['RESTARTED', 'ERROR - /x/model already exists.#012Please specify --force/-f option', 'first start'],
  ['PREDICTION_FAILED', 'server error (500) from primary and could not load the entire response body', 'on a request'],
  ['SAGEMAKER_FAILED', 'Reason: Request to service failed.', 'its own side'],
] as const;

describe('the rules', () => {
  test.each(CASES)('%s', (code, line, cause) => {
    const found = diagnose([RETRY, line, 'shutting down']);
    expect(found.code).toBe(code);
    expect(found.cause).toMatch(cause);
  });

  test('each have a case here', () => {
    const codes = [...RULES, ...STATED_RULES, ...GUESSING_RULES].map(({ code }) => code);
    expect(new Set(codes)).toEqual(new Set(CASES.map(([code]) => code)));
  });

  test('find nothing in what healthy containers print', () => {
    const lines = [
      RETRY,
      "W dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file",
      triton(
        'Unable to allocate pinned system memory, pinned memory pool will not be available: CUDA driver version is insufficient',
      ),
      `${TORCH}ModuleNotFoundError: No module named 'nvgpu'`,
      "ERROR: pip's dependency resolver does not currently take into account all the packages",
      '| pear | 1 | READY |',
      '169.254.178.2 - - [01/Jan/2026:00:00:00 +0000] "GET /ping HTTP/1.1" 200 0',
    ];
    expect(diagnose(lines)).toBeUndefined();
  });

  test.each([
    ['sagemaker_xgboost_container/serving.py', 'xgboost'],
    ['sagemaker_sklearn_container/serving.py', 'sklearn'],
    ['sagemaker_huggingface_inference_toolkit/handler_service.py', 'huggingface'],
    ['sagemaker_pytorch_serving_container/x.py', 'pytorch'],
    ['python_service.py', 'tensorflow'],
    ['tritonserver/x.py', 'triton'],
  ])('know the container by %s', (path, container) => {
    expect(diagnose([`File "/x/${path}", line 1`, 'KeyError: 1']).container).toBe(container);
  });
});

describe('a log gives the same cause', () => {
  const LINES = [
    'Traceback (most recent call last):',
    '  File "/opt/ml/code/score.py", line 4, in model_fn',
    '    raise PearError("too ripe")',
    "orchard.PearError: 'comice' is too ripe",
  ];
  const each = (write: (line: string, index: number) => string, separator = '\n') => LINES.map(write).join(separator);
  const TEXT = LINES.join('\n');

  test.each([
    ['plain', TEXT],
    ['from Docker Compose', each((line) => `x1y2z-algo-1-abcde  | ${line}`)],
    ['quoted in Markdown', each((line) => `> ${line}`)],
    ["as the console's table", each((line) => `  | 2026-01-01T10:00:00.000+01:00 | ${line}`)],
    ['from aws logs tail', each((line) => `2026-01-01T10:00:00.000000+00:00 AllTraffic/i-0abc ${line}`)],
    [
      "with TorchServe's prefixes and runs of spaces",
      each((line) => `2026-01-01T10:00:00,000   ${TORCH}  ${line.replaceAll(' ', '   ')}`),
    ],
    ['with no-break spaces and curled quotes', TEXT.replaceAll(' ', '\u00a0').replaceAll("'", '\u2019')],
    ['on one line', each((line) => line, ' ')],
    ['on one line with its times', each((line, index) => `2026-01-01T10:00:0${index}.000Z ${line}`, ' ')],
    ['as CSV with one event', `timestamp,message\r\n1767261600000,"${TEXT.replaceAll('"', '""')}"\r\n`],
    ['as JSON lines', each((message) => JSON.stringify({ timestamp: 1, message }))],
    ['from Logs Insights', JSON.stringify(LINES.map((message) => ({ '@message': message })))],
    ["from Logs Insights' API", JSON.stringify({ results: LINES.map((value) => [{ field: '@message', value }]) })],
    ['as an error body', JSON.stringify({ error: TEXT })],
    [
      'as a ModelError',
      `ModelError: Received server error (500) from primary with message "${JSON.stringify({ error: TEXT })}". See https://example.com in account 1.`,
    ],
  ])('%s', (_title, content) => {
    expect(ofFile(content)).toMatchObject({
      code: 'EXCEPTION',
      cause: "an exception was raised: orchard.PearError: 'comice' is too ripe",
    });
  });

  test("in Triton's table, whose long rows wrap", () => {
    const table =
      '+---+\n| a | 1 | READY |\n| pear | 2 | UNAVAILABLE: Internal: the orch |\n|      |   | ard is closed |\n+---+';
    for (const content of [table, table.replaceAll('\n', ' ')])
      expect(ofFile(content).cause).toBe("model 'pear' failed to load: Internal: the orchard is closed");
  });

  test('when a line is wrapped', () => {
    expect(ofFile("failed: Not found: Op type not\n  registered 'PearOp' in binary").code).toBe('OPERATION_MISSING');
  });
});

describe('advice does no harm', () => {
  const missing = (name: string) => `ModuleNotFoundError: No module named '${name}'`;
  test.each([
    [missing('model'), /put model.py/],
    [missing('pear_service'), /put pear_service.py/],
    [missing('data_utils'), /put data_utils.py/],
    [`File "/opt/ml/model/src/orchard/a.py", line 1\n${missing('orchard')}`, /put orchard.py/],
    [missing('sklearn.ensemble.forest'), /pin the versions that the model was saved with/],
    [`Successfully installed librosa-0.11.0\n${missing('librosa')}`, /read pip's last lines/],
    [missing('_lzma'), /use the Python/],
    [`File "/x/sagemaker_containers/_modules.py", line 1\n${missing('churn')}`, /SAGEMAKER_SUBMIT_DIRECTORY/],
    ['ImportError: libgfortran-040039e1.so.5.0.0: cannot open shared object file', /install that package whole/],
    ['OSError: libtorch_cuda.so: cannot open shared object file', /install that package whole/],
    ['OSError: libcuda.so.1: cannot open shared object file', /choose a GPU type/],
  ])('%s', (log, fix) => {
    expect(ofFile(log).fix).toMatch(fix);
    expect(ofFile(log).fix).not.toMatch(/\badd /);
  });

  test.each(['Worker died.', 'Worker (pid:7) was sent SIGKILL! Perhaps out of memory?'])(
    'memory is not blamed for %s beside a traceback',
    (line) => {
      for (const ending of ['', '\nKeyError: 1'])
        expect(describeDiagnosis(ofFile(`${line}\n  File "/x/a.py", line 1, in f${ending}`))).not.toMatch(
          /(Cause|Fix):.*(memory|larger)/i,
        );
    },
  );
});

test('where no rule knows the cause, the likeliest line is given as a guess', () => {
  const found = ofFile('starting\nWARNING: could not find pears\n[ERROR] the orchard failed to open\nbye');
  expect(describeDiagnosis(found)).toMatch(/^Cause: \[ERROR\] the orchard failed to open\nThis is a guess/);
  expect(ofFile('{"error": "pears only"}')).toMatchObject({ cause: 'pears only', isGuess: true });
});
