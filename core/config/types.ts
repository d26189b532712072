// A model's config in the form that Python models receive it: snake_case, with unset scalars, lists and maps at their
// defaults, and unset blocks absent. Only the fields that we read are typed, and the others are passed along.

export type ConfigDataType = `TYPE_${string}`;

export interface TensorConfig {
  readonly name: string;
  readonly data_type: ConfigDataType;
  readonly dims: readonly number[];
  readonly reshape?: { readonly shape: readonly number[] };
  readonly is_shape_tensor: boolean;
  readonly is_non_linear_format_io: boolean;
}

export interface InputConfig extends TensorConfig {
  readonly optional: boolean;
  readonly allow_ragged_batch: boolean;
}

export interface OutputConfig extends TensorConfig {
  readonly label_filename: string;
}

export interface InstanceGroup {
  readonly name: string;
  readonly kind: 'KIND_AUTO' | 'KIND_GPU' | 'KIND_CPU' | 'KIND_MODEL';
  readonly count: number;
  readonly gpus: readonly number[];
  readonly passive: boolean;
}

export interface QueuePolicy {
  readonly timeout_action: 'REJECT' | 'DELAY';
  readonly default_timeout_microseconds: number;
  readonly allow_timeout_override: boolean;
  readonly max_queue_size: number;
}

export interface BatchTiming {
  readonly preferred_batch_size: readonly number[];
  readonly max_queue_delay_microseconds: number;
}

export interface DynamicBatching extends BatchTiming {
  readonly priority_levels: number;
  readonly default_priority_level: number;
  readonly default_queue_policy?: QueuePolicy;
  readonly priority_queue_policy: Readonly<Record<string, QueuePolicy>>;
}

export interface EnsembleStep {
  readonly model_name: string;
  readonly model_version: number;
  /** Maps each of the step's input names to the ensemble's name for that tensor. */
  readonly input_map: Readonly<Record<string, string>>;
  /** Maps each of the step's output names to the ensemble's name for that tensor. */
  readonly output_map: Readonly<Record<string, string>>;
}

export interface SequenceControl {
  readonly kind: `CONTROL_SEQUENCE_${'START' | 'READY' | 'END' | 'CORRID'}`;
  readonly int32_false_true: readonly number[];
  readonly fp32_false_true: readonly number[];
  readonly bool_false_true: readonly boolean[];
  readonly data_type: ConfigDataType;
}

/** A tensor that the server generates, for a warm-up request or as the initial state of a sequence. */
export interface SampleTensor {
  readonly data_type: ConfigDataType;
  readonly dims: readonly number[];
  readonly random_data?: boolean;
  /** The file that holds the content of a warm-up input. */
  readonly input_data_file?: string;
  /** The file that holds the content of an initial state. */
  readonly data_file?: string;
}

export interface SequenceState {
  readonly input_name: string;
  readonly output_name: string;
  readonly data_type: ConfigDataType;
  readonly dims: readonly number[];
  readonly initial_state: readonly SampleTensor[];
}

export interface SequenceBatching {
  readonly oldest?: BatchTiming & { readonly max_candidate_sequences: number };
  readonly max_sequence_idle_microseconds: number;
  readonly control_input: readonly { readonly name: string; readonly control: readonly SequenceControl[] }[];
  readonly state: readonly SequenceState[];
  readonly iterative_sequence: boolean;
}

export interface Warmup {
  readonly name: string;
  readonly batch_size: number;
  readonly count: number;
  readonly inputs: Readonly<Record<string, SampleTensor>>;
}

export interface VersionPolicy {
  readonly latest?: { readonly num_versions: number };
  readonly all?: object;
  readonly specific?: { readonly versions: readonly number[] };
}

export interface ModelConfig {
  readonly name: string;
  readonly platform: string;
  readonly backend: string;
  readonly runtime: string;
  readonly version_policy?: VersionPolicy;
  readonly max_batch_size: number;
  readonly input: readonly InputConfig[];
  readonly output: readonly OutputConfig[];
  readonly optimization?: { readonly graph?: { readonly level: number } };
  readonly dynamic_batching?: DynamicBatching;
  readonly sequence_batching?: SequenceBatching;
  readonly ensemble_scheduling?: { readonly step: readonly EnsembleStep[] };
  readonly instance_group: readonly InstanceGroup[];
  readonly default_model_filename: string;
  readonly parameters: Readonly<Record<string, { readonly string_value: string }>>;
  readonly model_warmup: readonly Warmup[];
  readonly model_transaction_policy?: { readonly decoupled: boolean };
}

/** A config's `parameters` as plain text values. */
export function parametersOf(config: ModelConfig): Record<string, string> {
  return Object.fromEntries(Object.entries(config.parameters).map(([key, value]) => [key, value.string_value]));
}

export function stepsOf(config: ModelConfig): readonly EnsembleStep[] {
  return config.ensemble_scheduling?.step ?? [];
}

/** The inputs that the sequence batcher supplies, and that clients therefore do not send. */
export function suppliedInputsOf({ sequence_batching }: ModelConfig): string[] {
  return [
    ...(sequence_batching?.control_input.map((control) => control.name) ?? []),
    ...(sequence_batching?.state.map((state) => state.input_name) ?? []),
  ];
}

/** The outputs that the sequence batcher keeps as state, and that clients therefore do not see. */
export function stateOutputsOf({ sequence_batching }: ModelConfig): string[] {
  return sequence_batching?.state.map((state) => state.output_name) ?? [];
}
