// Decodes requests whose whole body is the model's only input, with no JSON around it.

import { ServingError } from '../../core/base/errors';
import { quote, quoteAll } from '../../core/base/text';
import { allows, isPipeline } from '../../core/config/pipeline';
import { elementCount, formatShape, wireShape } from '../../core/config/shapes';
import type { InputConfig, ModelConfig } from '../../core/config/types';
import { datatypeOf } from '../tensors/datatypes';
import { byteSize, type RawTensor, toBytes } from '../tensors/tensor';
import { checkBinarySize } from './kserve-request';
import { readNpy } from './npy';

/** The inputs that a request must fill. A model's only input counts even if it is optional. */
export function neededInputs(config: ModelConfig): readonly InputConfig[] {
  return config.input.length === 1 ? config.input : config.input.filter((input) => !input.optional);
}

export function takesOneString({ data_type, dims }: InputConfig): boolean {
  return data_type === 'TYPE_STRING' && Math.abs(elementCount(dims)) === 1;
}

export function takesFile(input: InputConfig): boolean {
  return takesOneString(input) || (input.data_type === 'TYPE_UINT8' && elementCount(input.dims) === -1);
}

function onlyInput(config: ModelConfig, bodyKind: string): InputConfig {
  const candidates = neededInputs(config);
  const [input] = candidates;
  if (input && candidates.length === 1) return input;
  throw new ServingError(
    'REQUEST_MALFORMED',
    `${bodyKind} can fill only one input, but model ${quote(config.name)} takes ` +
      `${quoteAll(config.input.map(({ name }) => name))}; send JSON that names each`,
  );
}

/** Reads a body that is the raw bytes of one row. A dynamic dimension is inferred from the body's length. */
export function readRawTensor(body: Buffer, config: ModelConfig): RawTensor {
  const { name, data_type, dims } = onlyInput(config, 'a raw body');
  const datatype = datatypeOf(data_type);
  if (dims.filter((size) => size === -1).length > 1 && datatype !== 'BYTES') {
    throw new ServingError(
      'INPUT_SHAPE',
      `the shape of input ${quote(name)}, ${formatShape(dims)}, cannot be worked out from a raw body; send it with a "shape"`,
    );
  }
  const dynamicSize = datatype === 'BYTES' ? 1 : Math.ceil(body.length / byteSize(datatype, dims.map(Math.abs)));
  const row = dims.map((size) => (size === -1 ? dynamicSize : size));
  const shape = config.max_batch_size > 0 ? [1, ...row] : row;
  const tensor = { name, datatype, shape, bytes: datatype === 'BYTES' ? toBytes([body]) : body };
  checkBinarySize(tensor);
  return tensor;
}

/** Reads an image or a text that the model takes undecoded: as one string, or as a list of bytes. */
export function readFileTensor(body: Buffer, mediaType: string, config: ModelConfig): RawTensor {
  const input = onlyInput(config, `a body of type ${quote(mediaType)}`);
  if (takesFile(input)) return readRawTensor(body, config);
  const { name, data_type, dims } = input;
  throw new ServingError(
    'INPUT_DATATYPE',
    `input ${quote(name)} takes ${datatypeOf(data_type)} ${formatShape(dims)}, got a body of type ${quote(mediaType)}; ` +
      'send a tensor, or put an image or tokenizer step in front of the model',
  );
}

/** Reads a body that is a NumPy array. An array that lacks the batch dimension is treated as one row. */
export function readNpyTensor(body: Buffer, config: ModelConfig): RawTensor {
  const input = onlyInput(config, 'a .npy body');
  const tensor = readNpy(input.name, body);
  const hasRows =
    config.max_batch_size > 0 ||
    (isPipeline(config) && input.dims[0] === -1 && !allows(config, 'anyShape', 'input', input.name));
  const isOneRow = hasRows && tensor.shape.length === wireShape(config, input).length - 1;
  return isOneRow ? { ...tensor, shape: [1, ...tensor.shape] } : tensor;
}
