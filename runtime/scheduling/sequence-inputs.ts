import { join } from 'node:path';
import type { ModelConfig, SequenceBatching, SequenceControl } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import { withCause } from '../base/errors';
import { sampleTensor, zeroTensor } from '../model/sample-tensor';
import { tensor } from '../step';
import { datatypeOf } from '../tensors/datatypes';
import type { ModelRequest, SequenceMark } from '../tensors/inference';
import { type RawTensor, toBytes } from '../tensors/tensor';

/** The inputs that the sequence batcher adds to a request: its control tensors, and the sequence's state. */
export class SequenceInputs {
  /** By the name of the output that replaces each. */
  readonly initialState: ReadonlyMap<string, RawTensor>;
  private readonly controlShape: readonly number[];

  constructor(
    config: ModelConfig,
    private readonly batching: SequenceBatching,
    modelDirectory: string,
  ) {
    const hasRows = config.max_batch_size > 0;
    this.controlShape = hasRows ? [1, 1] : [1];
    this.initialState = new Map(
      batching.state.map(({ input_name, output_name, data_type, dims, initial_state }) => {
        const sample = initial_state[0] ?? { data_type, dims: dims.map(Math.abs) };
        return [output_name, sampleTensor(input_name, sample, hasRows, join(modelDirectory, 'initial_state'))];
      }),
    );
  }

  /** Whether a control tensor shows the model which rows have no request. */
  get marksEmptyRows(): boolean {
    return this.batching.control_input.some(({ control }) => control.some(({ kind }) => /READY|CORRID/.test(kind)));
  }

  /** The control tensors of a request, or with no mark those of an empty row. */
  controls(mark: SequenceMark | undefined): RawTensor[] {
    return this.batching.control_input.flatMap(({ name, control }) =>
      control.map((only) => {
        const { datatype, data } =
          only.kind === 'CONTROL_SEQUENCE_CORRID' ? idTensor(only, mark) : flagTensor(only, mark);
        return { name, datatype, shape: this.controlShape, bytes: toBytes(data) };
      }),
    );
  }

  /** Fills a row that has no request, with zeros in the shapes of one that has. */
  emptyRowLike(request: ModelRequest): ModelRequest {
    const controls = this.controls(undefined);
    const tensors = request.tensors.map(
      ({ name, datatype, shape }) =>
        controls.find((control) => control.name === name) ?? zeroTensor(name, datatype, shape),
    );
    return { tensors, outputs: request.outputs, parameters: {} };
  }
}

function flagTensor(control: SequenceControl, mark: SequenceMark | undefined): ReturnType<typeof tensor> {
  const isOn =
    { CONTROL_SEQUENCE_START: mark?.start, CONTROL_SEQUENCE_END: mark?.end }[control.kind as string] ??
    mark !== undefined;
  const pick = <T>(values: readonly T[]) => (isOn ? values.slice(1) : values.slice(0, 1));
  if (control.int32_false_true.length > 0) return tensor('INT32', [1], pick(control.int32_false_true));
  if (control.fp32_false_true.length > 0) return tensor('FP32', [1], pick(control.fp32_false_true));
  return tensor('BOOL', [1], pick(control.bool_false_true));
}

function idTensor({ data_type }: SequenceControl, mark: SequenceMark | undefined): ReturnType<typeof tensor> {
  const datatype = datatypeOf(data_type);
  if (datatype === 'BYTES') return tensor('BYTES', [1], [mark?.id ?? '']);
  try {
    if (mark?.idIsText) throw new TypeError('not a number');
    return tensor(datatype, [1], [BigInt(mark?.id ?? 0)]);
  } catch (error) {
    throw withCause(
      new ServingError(
        'SEQUENCE_INVALID',
        `sequence_id must be a number that fits ${datatype}, got ${quote(mark?.id ?? '')}`,
      ),
      error,
    );
  }
}
