import type { Finding } from '../base/findings';
import { FindingError } from '../base/findings';
import { nearMatches, quote, suggest } from '../base/text';
import { isPipelineParameter } from '../config/pipeline';
import { type ConfigSource, reporterFor } from '../config/source';
import type { ModelConfig } from '../config/types';
import { isEnsemble, TENSOR_FORMATS } from '../formats/registry';
import { OWN_CONTAINER_FIX } from '../formats/unserved';
import type { OptionalField, TensorFormat } from '../model/format';
import { CONFIG_BACKENDS } from './backends';

/** A config field's path, with `*` for each entry of a list, and the reason or fix to show for it. */
type Rule = readonly [path: string, remark: string];

const NO_SPECIAL_TENSORS = 'build the TensorRT plan with ordinary, linear inputs and outputs';

/** The fields that we refuse, because ignoring them would change a model's responses. */
const REFUSED: readonly Rule[] = [
  ['batch_input', 'have the caller or a step compute that tensor'],
  ['batch_output', 'have the model return a row for each row of the request'],
  ['input.*.is_shape_tensor', NO_SPECIAL_TENSORS],
  ['output.*.is_shape_tensor', NO_SPECIAL_TENSORS],
  ['input.*.is_non_linear_format_io', NO_SPECIAL_TENSORS],
  ['output.*.is_non_linear_format_io', NO_SPECIAL_TENSORS],
  ['cc_model_filenames', 'name one file with default_model_filename'],
  ['model_operations.op_library_filename', 'load the library from a Python model'],
  ['model_repository_agents.agents', 'do their work before packing the model'],
  ['ensemble_scheduling.step.*.model_namespace', 'put the step in the same archive'],
];

const NOT_TUNABLE = 'this runtime has no such setting';

/** The fields that only tune Triton's performance, which we can safely ignore. */
const WITHOUT_EFFECT: readonly Rule[] = [
  ['response_cache.enable', 'every request runs the model'],
  ['metric_tags', NOT_TUNABLE],
  ['model_metrics', NOT_TUNABLE],
  ['optimization.priority', NOT_TUNABLE],
  ['optimization.cuda', NOT_TUNABLE],
  ['optimization.execution_accelerators', 'the model runs on the plain CPU or CUDA provider, at its own precision'],
  ['optimization.input_pinned_memory', NOT_TUNABLE],
  ['optimization.output_pinned_memory', NOT_TUNABLE],
  ['optimization.gather_kernel_buffer_threshold', NOT_TUNABLE],
  ['optimization.eager_batching', NOT_TUNABLE],
  ['instance_group.*.passive', 'a passive group is not loaded'],
  ['instance_group.*.profile', NOT_TUNABLE],
  ['instance_group.*.host_policy', NOT_TUNABLE],
  ['instance_group.*.rate_limiter', NOT_TUNABLE],
  ['instance_group.*.secondary_devices', NOT_TUNABLE],
  ['dynamic_batching.preserve_ordering', 'each request has a connection of its own'],
  ['sequence_batching.oldest.preserve_ordering', 'each sequence keeps its order anyway'],
  ['sequence_batching.direct.max_queue_delay_microseconds', 'a batch goes as soon as its worker is free'],
  ['sequence_batching.direct.minimum_slot_utilization', 'a batch goes as soon as its worker is free'],
  ['sequence_batching.state.*.use_same_buffer_for_input_output', NOT_TUNABLE],
  ['sequence_batching.state.*.use_growable_memory', NOT_TUNABLE],
  ['ensemble_scheduling.max_inflight_requests', NOT_TUNABLE],
];

/** Names the fields that this runtime does not act on, so that none is ignored silently. */
export function supportFindings(config: ModelConfig, format: TensorFormat, source: ConfigSource): Finding[] {
  const report = reporterFor(source);
  const inUse = (rules: readonly Rule[]) => rules.filter(([path]) => isSet(config, path.split('.')));
  const nameOf = (path: string) => path.replaceAll('.*', '');
  const noEffect = (path: string, name: string, reason: string) =>
    report('CONFIG_NO_EFFECT', path, `${name} has no effect: ${reason}`, 'it can stay');
  const known = format.parameters;
  const unusedParameters =
    known === 'any'
      ? []
      : Object.keys(config.parameters).filter((key) => !known.includes(key) && !isPipelineParameter(key));
  return [
    ...inUse([...REFUSED, ...refusedFor(config, format)]).map(([path, fix]) =>
      report('CONFIG_UNSUPPORTED', path, `${nameOf(path)} is not supported`, fix),
    ),
    ...inUse([...WITHOUT_EFFECT, ...withoutEffectFor(config, format)]).map(([path, reason]) =>
      noEffect(path, nameOf(path), reason),
    ),
    ...unusedParameters.map((key) => noEffect(`parameters.${key}`, `parameter ${quote(key)}`, NOT_TUNABLE)),
  ];
}

/** Returns the format of a backend that a config can name, and throws a finding for any other. */
export function supportedFormat(config: ModelConfig, backend: string, source: ConfigSource): TensorFormat {
  const format = TENSOR_FORMATS.find((each) => each.backend === backend);
  if (format) return format;
  const cause = `model ${quote(config.name || 'model')} needs the ${quote(backend)} backend, which this runtime does not have`;
  const path = config.backend ? 'backend' : 'platform';
  const isTypo = nearMatches(backend, CONFIG_BACKENDS).length > 0;
  const fix = suggest(backend, CONFIG_BACKENDS) + (isTypo ? '' : `, or ${OWN_CONTAINER_FIX}`);
  throw new FindingError(reporterFor(source)('BACKEND_UNSUPPORTED', path, cause, fix));
}

function* refusedFor(config: ModelConfig, format: TensorFormat): Generator<Rule> {
  if (config.runtime.endsWith('.py')) yield ['runtime', 'make that file the model.py of a Python model'];
  if (format.isEngine)
    yield ['input.*.allow_ragged_batch', 'remove it, and only requests of one shape will share a batch'];
  yield* unlessActedOn(format, 'model_transaction_policy.decoupled', 'only a Python model can send several responses');
  yield* unlessActedOn(format, 'sequence_batching.iterative_sequence', 'only a Python model can reschedule a request');
}

function* withoutEffectFor(config: ModelConfig, format: TensorFormat): Generator<Rule> {
  yield ['runtime', 'the backend is built in'];
  yield* unlessActedOn(format, 'optimization.graph', 'it is for ONNX models');
  if (isEnsemble(format)) {
    for (const field of ['instance_group', 'model_warmup'])
      yield [field, "an ensemble runs nothing itself; set it in a step's config"];
  }
  // A config with gaps may still get a batch size from its model, so only a complete one is judged.
  if (config.max_batch_size === 0 && config.input.length > 0 && config.output.length > 0) {
    yield ['dynamic_batching', 'max_batch_size is 0, so requests are only queued'];
  }
}

function unlessActedOn({ optionalFields }: TensorFormat, field: OptionalField, remark: string): Rule[] {
  return optionalFields.includes(field) ? [] : [[field, remark]];
}

function isSet(value: unknown, [key, ...rest]: readonly string[]): boolean {
  if (typeof value !== 'object' || value === null)
    return key === undefined && Boolean(value) && value !== 'PRIORITY_DEFAULT';
  if (key === undefined) return Object.keys(value).length > 0;
  const children = key === '*' ? Object.values(value) : [(value as Record<string, unknown>)[key]];
  return children.some((child) => isSet(child, rest));
}
