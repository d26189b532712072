// Decodes plain JSON: an object keyed by input name, whose datatypes come from the config and shapes from the nesting.
import { ServingError } from '../../core/base/errors';
import { firstDuplicate, nearMatches, quote, quoteAll } from '../../core/base/text';
import type { InputConfig, ModelConfig } from '../../core/config/types';
import { datatypeOf } from '../tensors/datatypes';
import { withTensors } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import type { ExtractedArrays } from './extracted-arrays';
import { expected, isObject, withoutPointZero } from './json';
import { readNestedData } from './json-data';
import type { DecodedRequest } from './kserve-request';
import { flag, readParameters, readScheduling } from './parameters';
import { completeShape, nestingOf } from './plain-shape';

type Members = Readonly<Record<string, unknown>>;

/** These keys mean what they do in a KServe request, unless the model has an input of the same name. */
const OPTIONS = ['id', 'outputs', 'parameters'];

export function hasInput(config: ModelConfig, key: string): boolean {
  return config.input.some(({ name }) => name === key);
}

/** Tells plain JSON from a KServe request. A faulty request counts as the form that it was probably meant to have. */
export function isPlainRequest(body: Members, config: ModelConfig): boolean {
  const { inputs } = body;
  if (inputs !== undefined) {
    const input = config.input.find(({ name }) => name === 'inputs');
    // KServe lists an object for each tensor, and no tensor's element is an object.
    if (Array.isArray(inputs) && (inputs.length > 0 ? isObject(inputs[0]) : !input || input.optional)) return false;
    return Object.keys(body).some((key) => hasInput(config, key));
  }
  const keys = Object.keys(body);
  if (keys.some((key) => hasInput(config, key))) return true;
  const others = keys.filter((key) => !OPTIONS.includes(key)).map((key) => body[key]);
  if (others.length === 0) return config.input.every(({ optional }) => optional);
  return !others.some((value) => Array.isArray(value) && isObject(value[0]) && 'datatype' in value[0]);
}

/** `keys` are those of the body's text, which unlike the parsed object still has any repeated ones. */
export function readPlainRequest(
  body: Members,
  keys: readonly string[],
  config: ModelConfig,
  extracted?: ExtractedArrays,
): DecodedRequest {
  const unknown = keys.find((key) => !hasInput(config, key) && !OPTIONS.includes(key));
  if (unknown !== undefined) throw unknownKey(unknown, keys, config);
  const repeated = firstDuplicate(keys);
  if (repeated !== undefined)
    throw new ServingError('REQUEST_MALFORMED', `${quote(repeated)} is given twice; send it once`);

  const tensors = config.input
    .filter(({ name, optional }) => keys.includes(name) && !(optional && body[name] === null))
    .map((input) => readInput(config, input, body[input.name], extracted));

  const option = (key: string) => (hasInput(config, key) ? undefined : (body[key] ?? undefined));
  const [id, outputs = []] = [option('id'), option('outputs')];
  if (id !== undefined && typeof id !== 'string') throw expected('"id"', 'a string', id);
  if (!Array.isArray(outputs) || !outputs.every((name) => typeof name === 'string'))
    throw expected('"outputs" in plain JSON', 'an array of names', outputs);
  const { binary_data_output, ...parameters } = readParameters(option('parameters'), 'the request');
  const binary = flag(binary_data_output, 'binary_data_output');
  return {
    request: withTensors({ id, ...readScheduling(parameters) }, tensors, [...new Set(outputs)]),
    // Binary tensors need their shapes and datatypes beside them, so they come in KServe's form.
    formats: { listed: [], others: { binary }, isPlain: !binary },
  };
}

function readInput(config: ModelConfig, input: InputConfig, value: unknown, extracted?: ExtractedArrays): RawTensor {
  const [{ name }, datatype] = [input, datatypeOf(input.data_type)];
  const scanned = extracted?.takeNested(value, datatype);
  const nesting = scanned?.shape ?? nestingOf(name, value);
  const bytes =
    scanned?.bytes ??
    readNestedData({ name, datatype, shape: nesting }, Array.isArray(value) ? value : [withoutPointZero(value)]);
  return { name, datatype, shape: completeShape(config, input, nesting), bytes };
}

function unknownKey(key: string, keys: readonly string[], config: ModelConfig): ServingError {
  const absent = config.input.filter(({ name }) => !keys.includes(name));
  const names = absent.map(({ name }) => name);
  const [meant] = nearMatches(key, [...names, 'outputs', 'parameters']);
  const isExtra = absent.every(({ optional }) => optional);
  const fix = meant
    ? `did you mean ${quote(meant)}?`
    : isExtra
      ? `it takes ${quoteAll(config.input.map(({ name }) => name))}, so remove the key, or move it into "parameters"`
      : `choose from ${quoteAll(names)}`;
  // A body that names no input at all is in some other form, such as TensorFlow Serving's.
  const code = meant || absent.length < config.input.length ? 'INPUT_UNKNOWN' : 'REQUEST_MALFORMED';
  return new ServingError(code, `model ${quote(config.name)} has no input ${quote(key)}; ${fix}`);
}
