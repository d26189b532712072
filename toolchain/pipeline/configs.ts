// Writes the config of each step, and that of the ensemble, for a pipeline that has been wired.

import { writeConfig } from '../../core/config/parse';
import { PIPELINE_PARAMETERS } from '../../core/config/pipeline';
import type { Port } from './ports';
import { DEFAULT_BATCH_SIZE } from './read-step';
import type { StepSpec } from './spec';
import type { WiredStep, Wiring } from './wiring';

export const ASSUMED_DATATYPE = 'FP32';

/** The outputs of a step that a later step or the response takes. */
export function usedOutputs({ outputs }: WiredStep, wiring: Wiring): Port[] {
  const taken = [
    ...wiring.outputs.values(),
    ...wiring.steps.flatMap(({ inputs }) => inputs.map(({ source }) => source)),
  ];
  return outputs.filter((port) => taken.includes(port));
}

export function stepConfig(wired: WiredStep, wiring: Wiring): string {
  const { step, inputs } = wired;
  // A step that adapts gives only what is used, since its unused outputs have nothing to take their sizes from.
  const outputs = step.settle ? usedOutputs(wired, wiring) : wired.outputs;
  const isBatched = step.batchSize > 0;
  return writeConfig({
    ...step.config,
    max_batch_size: step.batchSize,
    input: inputs.map((port) => ({ ...tensorOf(port, isBatched, true), optional: port.source?.isOptional })),
    output: outputs.map((port) => tensorOf(port, isBatched, port.isFixed)),
    parameters: parametersOf({
      ...step.parameters,
      ...openTensors(inputs, outputs),
      [PIPELINE_PARAMETERS.paddingMask]: paddingMaskOf(wired, wiring),
    }),
  });
}

export function ensembleConfig(wiring: Wiring): string {
  const { steps, inputs, outputs } = wiring;
  const names = new Map<Port | undefined, string>([
    ...steps.flatMap(({ step, outputs: own }) => own.map((port) => [port, `${step.spec.name}.${port.name}`] as const)),
    ...inputs.map((port) => [port, port.name] as const),
    ...[...outputs].map(([name, port]) => [port, name] as const),
  ]);
  const returned = [...outputs].map(([name, port]) => ({ ...port, name }));
  // The request's types are always checked, because JSON is read by them.
  const taken = inputs.map((port) => ({ ...port, datatypes: port.datatypes ?? [ASSUMED_DATATYPE] }));
  return writeConfig({
    platform: 'ensemble',
    input: taken.map((port) => ({ ...tensorOf(port, false, false), optional: port.isOptional })),
    output: returned.map((port) => tensorOf(port, false, false)),
    parameters: parametersOf({
      [PIPELINE_PARAMETERS.isPipeline]: true,
      [PIPELINE_PARAMETERS.rowsPerPart]: rowsPerPart(wiring),
      ...openTensors(taken, returned),
    }),
    ensemble_scheduling: {
      step: steps.map((each) => ({
        model_name: each.step.modelName,
        model_version: -1,
        input_map: Object.fromEntries(each.inputs.map(({ name, source }) => [name, names.get(source)])),
        output_map: Object.fromEntries(usedOutputs(each, wiring).map((port) => [port.name, names.get(port)])),
      })),
    },
  });
}

/**
 * Splitting a request as a whole keeps the tensors between steps small, and pads each part's texts only to its own
 * longest. It needs steps that keep rows apart, and responses whose parts have one shape. Otherwise each step splits.
 */
function rowsPerPart({ steps, outputs }: Wiring): number | undefined {
  const canJoin = [...outputs.values()].every(({ shape }) => shape?.slice(1).every((size) => size > 0));
  if (!canJoin || !steps.every(({ step }) => step.keepsRowsApart)) return undefined;
  return Math.max(DEFAULT_BATCH_SIZE, ...steps.map(({ step }) => step.batchSize));
}

/** Texts of different lengths can share a batch if the padding can be masked, and cut from each output again. */
function paddingMaskOf({ step, inputs, outputs }: WiredStep, { steps }: Wiring): string | undefined {
  const tokenizer = steps.find(
    (each) =>
      each.step.spec.kind === 'tokenizer' && inputs.every(({ source }) => each.outputs.includes(source as Port)),
  );
  const takesAnyLength = inputs.every(({ shape }) => shape?.length === 2 && shape[1] === -1);
  const canBeCut = outputs.every(
    ({ shape, datatypes }) => shape?.slice(2).every((size) => size > 0) && !datatypes?.includes('BYTES'),
  );
  const isBatchedEngine = step.config !== undefined && 'dynamic_batching' in step.config && step.batchSize > 1;
  if (!tokenizer || !takesAnyLength || !canBeCut || !isBatchedEngine) return undefined;
  return inputs.find(({ source }) => source?.name === 'attention_mask')?.name;
}

/** An input that adapts has the type of what feeds it. */
function datatypeOf(port: Port): string | undefined {
  return (port.isFixed ? undefined : port.source?.datatypes?.[0]) ?? port.datatypes?.[0];
}

function tensorOf(port: Port, isBatched: boolean, isExact: boolean | undefined): object {
  const datatype = datatypeOf(port) ?? ASSUMED_DATATYPE;
  const shape = port.shape ?? port.source?.shape ?? (datatype === 'BYTES' ? [-1] : [-1, -1]);
  const dims = isBatched ? shape.slice(1) : shape;
  return {
    name: port.name,
    data_type: `TYPE_${datatype === 'BYTES' ? 'STRING' : datatype}`,
    // A config cannot declare a scalar, so one is declared as a single element that the model sees without its axis.
    ...(dims.length > 0 ? { dims } : { dims: [1], reshape: isExact ? {} : undefined }),
  };
}

function openTensors(inputs: readonly Port[], outputs: readonly Port[]): StepSpec['parameters'] {
  const labelled = [
    ...inputs.map((port) => [`input ${port.name}`, port] as const),
    ...outputs.map((port) => [`output ${port.name}`, port] as const),
  ];
  const listOf = (isOpen: (port: Port) => boolean) => {
    const labels = labelled.flatMap(([label, port]) => (isOpen(port) ? label : []));
    return labels.length > 0 ? JSON.stringify(labels) : undefined;
  };
  return {
    [PIPELINE_PARAMETERS.anyShape]: listOf(({ shape }) => !shape),
    [PIPELINE_PARAMETERS.anyType]: listOf((port) => !datatypeOf(port)),
  };
}

function parametersOf(values: StepSpec['parameters'] = {}): object {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [key, { string_value: String(value) }]));
}
