// The config parameters with which `ModelSource.fromPipeline` asks for more than Triton's rules allow. They are stored
// in packed archives, so their names and forms never change.

import type { ModelConfig } from './types';

export const PIPELINE_PARAMETERS = {
  /** On an ensemble whose steps may get more rows than their batches hold. */
  isPipeline: 'smserve_pipeline',
  /** On a pipeline whose steps all keep rows apart: the number of rows that go through it together. */
  rowsPerPart: 'smserve_rows_per_part',
  /** A JSON list of entries such as "input x", for tensors whose declared shape only stands in for an unknown one. */
  anyShape: 'smserve_any_shape',
  /** The same for the datatype. */
  anyType: 'smserve_any_type',
  /** On a model whose inputs all come from the tokenizer step: the name of the one that is the attention mask. */
  paddingMask: 'smserve_padding_mask',
} as const;

export function isPipelineParameter(key: string): boolean {
  return Object.values<string>(PIPELINE_PARAMETERS).includes(key);
}

export function isPipeline({ parameters }: ModelConfig): boolean {
  return PIPELINE_PARAMETERS.isPipeline in parameters;
}

export function rowsPerPartOf({ parameters }: ModelConfig): number | undefined {
  const rows = Number(parameters[PIPELINE_PARAMETERS.rowsPerPart]?.string_value);
  return Number.isInteger(rows) && rows > 0 ? rows : undefined;
}

export function paddingMaskOf({ parameters }: ModelConfig): string | undefined {
  return parameters[PIPELINE_PARAMETERS.paddingMask]?.string_value;
}

/** Whether a tensor may differ from its declaration in this respect. */
export function allows(
  config: ModelConfig,
  what: 'anyShape' | 'anyType',
  kind: 'input' | 'output',
  name: string,
): boolean {
  return (
    config.parameters[PIPELINE_PARAMETERS[what]]?.string_value.includes(JSON.stringify(`${kind} ${name}`)) ?? false
  );
}

/** One value for each row is written both as [rows] and as [rows, 1]. This gives it the form of `declared`. */
export function fitColumn(shape: readonly number[], declared: readonly number[]): readonly number[] {
  if (shape.length === 1 && declared.length === 2 && declared[1] === 1) return [...shape, 1];
  return shape.length === 2 && declared.length === 1 && shape[1] === 1 ? shape.slice(0, 1) : shape;
}
