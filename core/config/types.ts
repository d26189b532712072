// A model's config in the form that Python models receive it: snake_case, with unset scalars, lists and maps at their
// defaults and unset blocks absent. Only the fields that we read are typed; the rest travel along.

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
  /** From the step's tensor name to the ensemble's. */
  readonly input_map: Readonly<Record<string, string>>;
  /** From the step's tensor name to the ensemble's. */
  readonly output_map: Readonly<Record<string, string>>;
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
  readonly version_policy?: VersionPolicy;
  readonly max_batch_size: number;
  readonly input: readonly InputConfig[];
  readonly output: readonly OutputConfig[];
  readonly optimization?: { readonly graph?: { readonly level: number } };
  readonly dynamic_batching?: DynamicBatching;
  readonly sequence_batching?: object;
  readonly ensemble_scheduling?: { readonly step: readonly EnsembleStep[] };
  readonly instance_group: readonly InstanceGroup[];
  readonly default_model_filename: string;
  readonly parameters: Readonly<Record<string, { readonly string_value: string }>>;
  readonly model_transaction_policy?: { readonly decoupled: boolean };
}

/** A config's `parameters` as plain text values. */
export function parametersOf(config: ModelConfig): Record<string, string> {
  return Object.fromEntries(Object.entries(config.parameters).map(([key, value]) => [key, value.string_value]));
}

export function stepsOf(config: ModelConfig): readonly EnsembleStep[] {
  return config.ensemble_scheduling?.step ?? [];
}
