// Turns a tensor of rows into the body that a handler takes, and its response back into a tensor.

import { plural, quote } from '../../core/base/text';
import { elementCount } from '../../core/config/shapes';
import type { StepForm } from '../../core/model/format';
import { exactText, isObject, parseJson } from '../protocol/json';
import { readJsonData, writeJsonData } from '../protocol/json-data';
import type { Datatype } from '../tensors/datatypes';
import { type RawTensor, splitElements, splitRows } from '../tensors/tensor';

const NUMBER = /^-?(\d+\.?\d*(e[+-]?\d+)?|nan)$/i;

export function bodyOf(input: RawTensor, form: Exclude<StepForm['body'], 'file'>): Buffer {
  if (form !== 'csv') return Buffer.from(form === 'inputs' ? `{"inputs":${nested(input)}}` : nested(input));
  // A lone text for each row is a line of CSV already.
  const fields = (row: RawTensor) =>
    splitElements(row.bytes)?.map((field) =>
      input.shape.length < 2 ? field : `"${String(field).replaceAll('"', '""')}"`,
    );
  return Buffer.from(
    rowsOf(input)
      .map((row) => (row.datatype === 'BYTES' ? fields(row) : writeJsonData(row)))
      .join('\n'),
  );
}

function rowsOf(tensor: RawTensor): RawTensor[] {
  return splitRows(tensor, new Array(tensor.shape[0]).fill(1));
}

function nested(tensor: RawTensor): string {
  if (tensor.shape.length < 2) return `[${writeJsonData(tensor)}]`;
  return `[${rowsOf(tensor).map((row) => nested({ ...row, shape: row.shape.slice(1) }))}]`;
}

/** Reads a response as JSON where it is that. AWS's containers lay CSV out in many ways, but agree on the order. */
export function answerOf(text: string, contentType: string, rows: number): unknown {
  if (!contentType.includes('csv') && (contentType.includes('json') || /^\s*[[{]/.test(text))) return parseJson(text);
  const fields = text.split(/[\s,[\]"]+/).filter(Boolean);
  if (!fields.every((field) => NUMBER.test(field))) return rows === 1 ? text.trim() : text.trim().split(/\r?\n/);
  const values = fields.map((field) => (/nan/i.test(field) ? parseJson('NaN') : Number(field)));
  const width = values.length / rows;
  if (width === 1 || !Number.isInteger(width)) return values;
  return Array.from({ length: rows }, (_, row) => values.slice(row * width, (row + 1) * width));
}

/** An output's value for each row. It may stand under the output's name, in the whole response or in each row. */
export function rowsIn(answer: unknown, name: string, count: number): unknown[] {
  const memberOf = (value: unknown): unknown => {
    const only = Array.isArray(value) && value.length === 1 ? value[0] : value;
    return isObject(only) && name in only ? only[name] : value;
  };
  const all = isObject(answer) ? memberOf(answer) : answer;
  if (Array.isArray(all) && all.length === count) return all.map(memberOf);
  if (count === 1) return [all];
  throw new Error(`it has no list of ${plural(count, 'row')} for ${quote(name)}`);
}

/** With no declared datatype, the values decide it. */
export function tensorOf(name: string, declared: Datatype | undefined, rows: readonly unknown[]): RawTensor {
  const leaves = rows.flat(Number.POSITIVE_INFINITY);
  const datatype = declared ?? datatypeFor(leaves);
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
