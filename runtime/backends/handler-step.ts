// Lets a model that takes HTTP bodies be a step: its input becomes a body, and the response becomes tensors again.

import { ServingError } from '../../core/base/errors';
import { plural, quote, shorten } from '../../core/base/text';
import { allows } from '../../core/config/pipeline';
import { elementCount } from '../../core/config/shapes';
import type { ModelConfig, OutputConfig } from '../../core/config/types';
import { type HandlerStepSettings, handlerStepSettingsOf } from '../../core/formats/handler-step/settings';
import { BODY_TENSOR } from '../../core/model/handler-model';
import { exactText, isObject, parseJson } from '../protocol/json';
import { readJsonData, writeJsonData } from '../protocol/json-data';
import { type Datatype, datatypeOf } from '../tensors/datatypes';
import { widenHalves } from '../tensors/half';
import type { ModelRequest, ModelResult } from '../tensors/inference';
import { type RawTensor, splitRows } from '../tensors/tensor';
import type { Backend, CallModel } from './backend';

const MAX_SHOWN_CHARACTERS = 2000;

export const loadHandlerStep: Backend = async ({ config }) => {
  const settings = handlerStepSettingsOf(config);
  const respond = (request: ModelRequest, call: CallModel) =>
    exchange(config, settings, request, call).catch((error: unknown) => ({
      tensors: [],
      error: ServingError.from(error).toData(),
    }));
  return {
    execute: (requests, call) => Promise.all(requests.map((request) => respond(request, call))),
    unload: async () => {},
  };
};

async function exchange(
  config: ModelConfig,
  { model, body: form }: HandlerStepSettings,
  request: ModelRequest,
  call: CallModel,
): Promise<ModelResult> {
  const input = widenHalves(request.tensors[0] as RawTensor);
  const type = form === 'csv' ? 'text/csv' : 'application/json';
  const text = form === 'csv' ? rowsOf(input).map(writeJsonData).join('\n') : nested(input);
  const bytes = Buffer.from(form === 'inputs' ? `{"inputs":${text}}` : text);
  const result = await call(model, undefined, {
    tensors: [{ name: BODY_TENSOR, datatype: 'UINT8', shape: [1, bytes.length], bytes }],
    outputs: [],
    parameters: { 'content-type': type, accept: type },
  });
  if (result.error) return result;

  const [response, status] = [result.tensors[0]?.bytes.toString() ?? '', Number(result.parameters?.[':status'] ?? 200)];
  if (status >= 300) throw new ServingError(status < 500 ? 'MODEL_REJECTED_INPUT' : 'MODEL_FAILED', response);
  try {
    const count = input.shape[0] ?? 1;
    const answer = form === 'csv' ? readCsv(response, count) : parseJson(response);
    return { tensors: config.output.map((output) => tensorOf(config, output, rowsIn(answer, output.name, count))) };
  } catch (error) {
    const shown = shorten(response, MAX_SHOWN_CHARACTERS);
    throw new ServingError(
      'OUTPUT_INVALID',
      `its response does not fit the step's outputs (${ServingError.from(error).message}); correct outputTypes. It was: ${shown}`,
      { cause: error },
    );
  }
}

function rowsOf(tensor: RawTensor): RawTensor[] {
  return splitRows(tensor, new Array(tensor.shape[0]).fill(1));
}

function nested(tensor: RawTensor): string {
  if (tensor.shape.length < 2) return `[${writeJsonData(tensor)}]`;
  return `[${rowsOf(tensor).map((row) => nested({ ...row, shape: row.shape.slice(1) }))}]`;
}

/** AWS's containers differ in how they lay numbers out in lines and brackets, but agree on their order. */
function readCsv(text: string, rows: number): unknown[] {
  const values = text.split(/[\s,[\]"]+/).flatMap((field) => (field ? parseJson(field.replace('nan', 'NaN')) : []));
  const width = values.length / rows;
  return width === 1 ? values : Array.from({ length: rows }, (_, row) => values.slice(row * width, (row + 1) * width));
}

/** An output's value for each row. It may stand under the output's name, in the whole response or in each row. */
function rowsIn(answer: unknown, name: string, count: number): unknown[] {
  const memberOf = (value: unknown): unknown => {
    const only = Array.isArray(value) && value.length === 1 ? value[0] : value;
    return isObject(only) && name in only ? only[name] : value;
  };
  const all = isObject(answer) ? memberOf(answer) : answer;
  if (Array.isArray(all) && all.length === count) return all.map(memberOf);
  if (count === 1) return [all];
  throw new Error(`it has no list of ${plural(count, 'row')} for ${quote(name)}`);
}

function tensorOf(config: ModelConfig, { name, data_type }: OutputConfig, rows: readonly unknown[]): RawTensor {
  const isOpen = allows(config, 'anyType', 'output', name);
  const leaves = rows.flat(Number.POSITIVE_INFINITY);
  const datatype = isOpen ? datatypeFor(leaves) : datatypeOf(data_type);
  // Anything but text is passed on as JSON, which keeps a structured result whole.
  const isJson = datatype === 'BYTES' && (leaves.length === 0 || leaves.some((leaf) => typeof leaf !== 'string'));
  const values = isJson ? rows.map((row) => JSON.stringify(row)) : rows;
  const shape: number[] = [];
  for (let level: unknown = values; Array.isArray(level); level = level[0]) shape.push(level.length);
  if (
    values.some(
      (row) => Array.isArray(row) && row.flat(Number.POSITIVE_INFINITY).length !== elementCount(shape.slice(1)),
    )
  )
    throw new Error(`the rows of ${quote(name)} differ in length`);
  return { name, datatype, shape, bytes: readJsonData({ name, datatype, shape }, values) };
}

function datatypeFor(values: readonly unknown[]): Datatype {
  if (values.every((value) => typeof value === 'boolean')) return 'BOOL';
  return values.every((value) => typeof value === 'number' || exactText(value)) ? 'FP64' : 'BYTES';
}
