import { join } from 'node:path';
import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { ModelConfig, SequenceBatching, SequenceControl } from '../../core/config/types';
import { sampleTensor, zeroTensor } from '../model/sample-tensor';
import { tensor } from '../step';
import { datatypeOf } from '../tensors/datatypes';
import type { ModelRequest, SequenceInfo } from '../tensors/inference';
import { type RawTensor, toBytes } from '../tensors/tensor';

/** The inputs that the sequence batcher adds to a request: its control tensors, and the sequence's state. */
export class SequenceInputs {
  /** The state inputs of a new sequence, keyed by the name of the output that updates each. */
  readonly initialState: ReadonlyMap<string, RawTensor>;
  private readonly controlShape: readonly number[];

  constructor(
    config: ModelConfig,
    private readonly batching: SequenceBatching,
    modelDirectory: string,
  ) {
    const isBatched = config.max_batch_size > 0;
    this.controlShape = isBatched ? [1, 1] : [1];
    this.initialState = new Map(
      batching.state.map(({ input_name, output_name, data_type, dims, initial_state }) => {
        const sample = initial_state[0] ?? { data_type, dims: dims.map(Math.abs) };
        return [output_name, sampleTensor(input_name, sample, isBatched, join(modelDirectory, 'initial_state'))];
      }),
    );
  }

  /** True if a control tensor tells the model which rows of a batch have no request. */
  get marksEmptyRows(): boolean {
    return this.batching.control_input.some(({ control }) => control.some(({ kind }) => /READY|CORRID/.test(kind)));
  }

  /** Returns the control tensors of a request, or without `info` those of an empty row. */
  controls(info: SequenceInfo | undefined): RawTensor[] {
    return this.batching.control_input.flatMap(({ name, control }) =>
      control.map((each) => {
        const { datatype, data } =
          each.kind === 'CONTROL_SEQUENCE_CORRID' ? idTensor(each, info) : flagTensor(each, info);
        return { name, datatype, shape: this.controlShape, bytes: toBytes(data) };
      }),
    );
  }

  /** Returns a filler for a row that has no request: zeros, in the same shapes as `request`. */
  emptyRowLike(request: ModelRequest): ModelRequest {
    const controls = this.controls(undefined);
    const tensors = request.tensors.map(
      ({ name, datatype, shape }) =>
        controls.find((control) => control.name === name) ?? zeroTensor(name, datatype, shape),
    );
    return { tensors, outputs: request.outputs, parameters: {} };
  }
}

function flagTensor(control: SequenceControl, info: SequenceInfo | undefined): ReturnType<typeof tensor> {
  const isOn =
    { CONTROL_SEQUENCE_START: info?.start, CONTROL_SEQUENCE_END: info?.end }[control.kind as string] ??
    info !== undefined;
  const pick = <T>(values: readonly T[]) => (isOn ? values.slice(1) : values.slice(0, 1));
  if (control.int32_false_true.length > 0) return tensor('INT32', [1], pick(control.int32_false_true));
  if (control.fp32_false_true.length > 0) return tensor('FP32', [1], pick(control.fp32_false_true));
  return tensor('BOOL', [1], pick(control.bool_false_true));
}

function idTensor({ data_type }: SequenceControl, info: SequenceInfo | undefined): ReturnType<typeof tensor> {
  const datatype = datatypeOf(data_type);
  if (datatype === 'BYTES') return tensor('BYTES', [1], [info?.id ?? '']);
  try {
    if (info?.idIsText) throw new TypeError('not a number');
    return tensor(datatype, [1], [BigInt(info?.id ?? 0)]);
  } catch (error) {
    throw new ServingError(
      'SEQUENCE_INVALID',
      `sequence_id must be a number that fits ${datatype}, got ${quote(info?.id ?? '')}`,
      { cause: error },
    );
  }
}
