import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../core/config/parse';
import { NO_SOURCE } from '../../core/config/source';
import { onnx as onnxFormat } from '../../core/formats/onnx';
import { supportFindings } from '../../core/triton/support';
import { readTritonFlags } from '../../core/triton/variables';
import { onnx } from '../support/files';
import {
  chain,
  declare,
  ensemble,
  ONE_WORKER,
  onnxModel,
  parameter,
  pipeline,
  pythonModel,
  pythonSource,
  X_TO_Y,
} from '../support/models';
import { forModel, input, row, serve, startFailure } from '../support/server';

describe('version policies', () => {
  const versions = (config: string) => ({
    'm/config.pbtxt': config,
    'm/1/model.onnx': onnx('double'),
    'm/2/model.onnx': onnx('triple'),
    'm/3/model.onnx': onnx('double'),
    'm/007/model.onnx': 'Triton skips this folder',
  });

  test.each([
    ['', ['3']],
    ['version_policy { latest { num_versions: 2 } }', ['2', '3']],
    ['version_policy { all {} }', ['1', '2', '3']],
    ['version_policy { specific { versions: [1, 2] } }', ['1', '2']],
  ])('%j serves %j', async (policy, served) => {
    const server = await serve(versions(policy));
    expect((await server.request('GET', '/v2/models/m')).json.versions).toEqual(served);
    expect((await server.invoke(row(1))).json.model_version).toBe(served.at(-1));
    const second = await server.request('POST', '/v2/models/m/versions/2/infer', row(1));
    expect(second.status === 200 ? second.outputs.y : second.failure).toEqual(
      served.includes('2') ? [3] : expect.stringContaining('does not serve version 2'),
    );
  });

  test('a step can name a version', async () => {
    const pinned = ensemble('e', [['m', { x: 'x' }, { y: 'y' }, 2]]);
    const server = await serve({ ...versions('max_batch_size: 8 version_policy { all {} }'), ...pinned });
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [3] });
  });
});

test('reshape, optional inputs, another file name, gaps in a config and the identity backend', async () => {
  const reshaped = `max_batch_size: 2 ${declare('input', 'x', 'FP32', '-1, 4', 'reshape { shape: [-1, 2, 2] }')} ${declare('output', 'y', 'FP32', '1', 'reshape { shape: [] }')}`;
  const models = {
    ...pythonModel('reshaped', 'assert x.shape == (1, 2, 2, 2)\nreturn x.sum(axis=(1, 2, 3))', reshaped),
    ...pythonModel(
      'optional',
      'return x * len(request.inputs())',
      X_TO_Y + declare('input', 'w', 'FP32', '1', 'optional: true'),
    ),
    ...ensemble(
      'passes',
      [['optional', { x: 'x', w: 'w' }, { y: 'y' }]],
      X_TO_Y + declare('input', 'w', 'FP32', '1', 'optional: true'),
    ),
    'renamed/config.pbtxt': 'platform: "onnxruntime_onnx" default_model_filename: "net.bin"',
    'renamed/1/net.bin': onnx('triple'),
    ...onnxModel('gaps', 'double', 'max_batch_size: 2 input { name: "x" } output { name: "y" }'),
    ...onnxModel('scalar', 'sum', declare('input', 'x', 'FP32', '1') + declare('output', 'y', 'FP32', '1')),
    'same/config.pbtxt': `backend: "identity" ${declare('input', 'INPUT0', 'STRING')} ${declare('output', 'OUTPUT0', 'STRING')}`,
  };
  const server = await serve(models, { SMSERVE_DEFAULT_MODEL: 'reshaped' });
  const call = (model: string, ...inputs: object[]) => server.invoke({ inputs }, forModel(model));
  const [x] = row(1).inputs;

  expect((await call('reshaped', input('x', 'FP32', [1, 2, 4], new Array(8).fill(1)))).json.outputs[0]).toMatchObject({
    shape: [1, 1],
    data: [8],
  });
  expect([(await call('passes', x)).outputs.y, (await call('passes', x, { ...x, name: 'w' })).outputs.y]).toEqual([
    [1],
    [2],
  ]);
  expect([(await call('renamed', x)).outputs.y, (await call('gaps', x)).outputs.y]).toEqual([[3], [2]]);
  expect((await call('scalar', { ...x, shape: [1] })).json.outputs[0]).toMatchObject({ shape: [1], data: [1] });
  expect((await call('same', input('INPUT0', 'BYTES', [2], ['a', '']))).outputs).toEqual({ OUTPUT0: ['a', ''] });
});

test.each(['\n', '\r\n', '\r'])('labels with the line ending %j reach a caller through an ensemble', async (ending) => {
  const config = `max_batch_size: 8 ${declare('input', 'x')} ${declare('output', 'y', 'FP32', '-1', 'label_filename: "labels.txt"')}`;
  const server = await serve({
    ...onnxModel('m', 'double', config),
    'm/labels.txt': `\ufeffcat${ending}dog${ending}`,
    ...chain('e', ['m']),
  });
  const reply = await server.invoke({ ...row(1, 2), outputs: [{ name: 'y', parameters: { classification: 2 } }] });
  expect(reply.outputs.y).toEqual(['4.000000:1:dog', '2.000000:0:cat']);
});

describe('warm-up', () => {
  const sample = (source: string, more = 'batch_size: 1') =>
    `model_warmup { name: "first" ${more} inputs { key: "x" value { data_type: TYPE_FP32 dims: [2] ${source} } } }`;

  test('every worker runs each sample before the server is ready', async () => {
    const config = `${X_TO_Y} instance_group { count: 2 } ${sample('input_data_file: "x.bin"', 'batch_size: 2 count: 3')} ${sample('random_data: true')} ${sample('zero_data: true', '')}`;
    const body =
      'pb_utils.Logger.log_info(f"{len(self.batch)} of {x.tolist() if x.max() > 1 else x.min() > 0}")\nreturn x';
    const server = await serve({
      ...pythonModel('m', body, config),
      'm/warmup/x.bin': Buffer.from(new Float32Array([5, 6]).buffer),
    });
    const count = (text: string) => server.logs.filter(({ msg }) => msg === text).length;
    expect([count('2 of [[5.0, 6.0]]'), count('1 of True'), count('1 of False')]).toEqual([12, 2, 0]);
  });

  test.each([
    ['raise ValueError("cold")', sample('zero_data: true'), "warm-up sample 'first': ValueError: cold"],
    ['return x', sample('input_data_file: "absent"'), "input_data_file names 'absent', which is not in the archive"],
    ['return x', sample('zero_data: true', 'batch_size: 9'), 'its batch_size is 9, and the model takes at most 8'],
    ['return x', sample('zero_data: true').replace('FP32', 'INT32'), 'takes FP32 [batch, -1], got INT32 [1, 2]'],
  ])('a failure fails the load: %#', async (body, warmup, message) => {
    expect(await startFailure(pythonModel('m', body, X_TO_Y + warmup))).toContain(message);
  });
});

describe("Python's auto-complete", () => {
  const source = `
class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        config.add_input({"name": "x", "data_type": "TYPE_FP32", "dims": [-1]})
        config.add_output({"name": "y", "data_type": "TYPE_FP32", "dims": [-1]})
        config.set_max_batch_size(4)
        config.set_dynamic_batching()
        return config

    def initialize(self, args):
        self.rows = json.loads(args["model_config"])["max_batch_size"]

    def execute(self, requests):
        return [pb_utils.InferenceResponse([pb_utils.Tensor("y", r.inputs()[0].as_numpy() * self.rows)]) for r in requests]
`;

  test('gives a model with no config its tensors and batching', async () => {
    const server = await serve({ 'm/1/model.py': pythonSource('m', source)['m/1/model.py'] });
    expect((await server.invoke(row(1))).outputs).toEqual({ y: [4] });
    expect((await server.request('GET', '/v2/models/m/config')).json).toMatchObject({
      backend: 'python',
      default_model_filename: 'model.py',
      max_batch_size: 4,
      dynamic_batching: { max_queue_delay_microseconds: 0 },
      instance_group: [{ count: 1 }],
    });
  });

  test('may not contradict the config', async () => {
    expect(await startFailure(pythonSource('m', source, declare('input', 'x', 'INT32')))).toContain(
      "input 'x' has the data_type TYPE_INT32 in the config, and TYPE_FP32 in the model",
    );
  });
});

describe('nothing is ignored silently', () => {
  const support = (config: string) =>
    supportFindings(parseConfig(X_TO_Y + config, ''), onnxFormat, NO_SOURCE).map(
      ({ severity, message }) => `${severity}: ${message}`,
    );

  test.each([
    ['batch_input { target_name: "n" }', 'batch_input'],
    ['input { name: "s" is_shape_tensor: true }', 'input.is_shape_tensor'],
    ['input { name: "r" allow_ragged_batch: true }', 'input.allow_ragged_batch'],
    ['model_operations { op_library_filename: "ops.so" }', 'model_operations.op_library_filename'],
    ['model_repository_agents { agents { name: "decrypt" } }', 'model_repository_agents.agents'],
    ['model_transaction_policy { decoupled: true }', 'model_transaction_policy.decoupled'],
  ])('%s is refused', (config, field) => {
    expect(support(config)).toEqual([`error: ${field} is not supported`]);
  });

  test.each([
    ['response_cache { enable: true }', 'response_cache.enable'],
    ['optimization { cuda { graphs: true } }', 'optimization.cuda'],
    [
      'optimization { execution_accelerators { gpu_execution_accelerator { name: "tensorrt" } } }',
      'optimization.execution_accelerators',
    ],
    ['instance_group {} instance_group { passive: true }', 'instance_group.passive'],
    [parameter('cudnn_conv_algo_search', '1'), "parameter 'cudnn_conv_algo_search'"],
  ])('%s gets a notice', (config, field) => {
    expect(support(config)).toEqual([expect.stringContaining(`info: ${field} has no effect`)]);
  });

  test('a supported field gets neither an error nor a notice', () => {
    const config = `optimization { graph { level: 1 } } dynamic_batching {} response_cache { enable: false } ${ONE_WORKER} ${parameter('intra_op_thread_count', '1')}`;
    expect(support(config)).toEqual([]);
  });

  test('a refusal fails the load, and notices reach the log', async () => {
    expect(await startFailure(onnxModel('m', 'double', 'batch_output { target_name: "y" }'))).toMatch(
      /^CONFIG_UNSUPPORTED: m\/config.pbtxt:1: batch_output is not supported/,
    );
    const server = await serve(onnxModel('m', 'double', 'name: "other" response_cache { enable: true }'), {
      SAGEMAKER_TRITON_THREAD_COUNT: '8',
    });
    expect(server.logs.filter(({ event }) => event === 'notice').map(({ msg }) => msg)).toEqual([
      'SAGEMAKER_TRITON_THREAD_COUNT has no effect here',
      "m/config.pbtxt:1: name 'other' has no effect: a model has the name of its folder, which is 'm'; make the two agree, or remove name",
      'm/config.pbtxt:1: response_cache.enable has no effect: every request runs the model; it can stay',
    ]);
  });
});

describe("flags in Triton's variables", () => {
  test('are read in each form', () => {
    const flags = readTritonFlags({
      SAGEMAKER_TRITON_LOG_INFO: 'false --load-model=a --load-model="b"',
      SAGEMAKER_TRITON_ADDITIONAL_ARGS: '--exit-on-error=false --load-model c',
      OTHER: '--load-model=d',
    });
    expect(flags.loadModels.map(({ name }) => name)).toEqual(['a', 'b', 'c']);
    expect(flags.unused).toEqual(['SAGEMAKER_TRITON_LOG_INFO', '--exit-on-error in SAGEMAKER_TRITON_ADDITIONAL_ARGS']);
  });

  test('load models at start, and a wrong name is an error', async () => {
    const env = { SAGEMAKER_TRITON_DEFAULT_MODEL_NAME: 'double --load-model=increment' };
    expect((await serve(pipeline(), env)).loadedModels).toEqual(['double', 'increment']);
    expect(await startFailure(pipeline(), { SAGEMAKER_TRITON_LOG_INFO: 'true --load-model=embeder' })).toContain(
      "--load-model in SAGEMAKER_TRITON_LOG_INFO names 'embeder'",
    );
  });
});
