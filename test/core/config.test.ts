import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../core/config/parse';
import { validateConfig } from '../../core/config/validate';
import { declare } from '../support/models';

const parse = (text: string) => parseConfig(text, 'm/config.pbtxt');

describe('parseConfig', () => {
  test('gives defaults for scalars, lists and maps, and leaves unset blocks out', () => {
    const config = parse('input { name: "a" dims: [-1, 3] } dynamic_batching {}');
    expect(config).toMatchObject({ name: '', max_batch_size: 0, output: [], parameters: {} });
    expect(config.input[0]).toMatchObject({ dims: [-1, 3], data_type: 'TYPE_INVALID', optional: false });
    expect(config.dynamic_batching.max_queue_delay_microseconds).toBe(0);
    expect(config).not.toHaveProperty('ensemble_scheduling');
    expect(config.input[0]).not.toHaveProperty('reshape');
  });

  test.each([
    ['input < name: "a" >', { input: [{ name: 'a' }] }],
    ['name: "a"; max_batch_size: 1;', { name: 'a', max_batch_size: 1 }],
    [`name: "a" 'b'`, { name: 'ab' }],
    ['name: "\\x41\\101"', { name: 'AA' }],
    ['max_batch_size: 0x10', { max_batch_size: 16 }],
    ['max_batch_size: 010', { max_batch_size: 8 }],
    ['input { data_type: 11 }', { input: [{ data_type: 'TYPE_FP32' }] }],
    ['input [{ name: "a" }] input { name: "b" }', { input: [{ name: 'a' }, { name: 'b' }] }],
    ['metric_tags { key: "k" value: "1" } metric_tags { key: "k" value: "2" }', { metric_tags: { k: '2' } }],
  ])('reads %s', (text, expected) => {
    expect(parse(text)).toMatchObject(expected);
  });

  test.each([
    ['name: "a"\nmax_batchsize: 1', ":2: unknown field 'max_batchsize'; did you mean 'max_batch_size'?"],
    ['\n\ninput {\n data_type: FP32\n}\n', ':4: data_type must be one of TYPE_INVALID, TYPE_BOOL'],
    ['\ninput { data_type: -1 }\n', ':2: data_type must be one of TYPE_INVALID'],
    ['instance_group { kind: 9 }', ':1: kind must be one of'],
    ['model_warmup { inputs { key: "x" value { data_type: 99 } } }', ':1: data_type must be one of'],
    ['name: "a"\n\nname: "b"\n\n', ':3: name is given twice'],
    ['dynamic_batching {}\nsequence_batching {}', ':2: more than one scheduler'],
    ['\nmax_batch_size: 1.5\n\n', ':2: integer value expected'],
    ['input { dims: [1,] }', ':1:'],
    ['input { dims [1] }', ":1: expected ':'"],
    ['// note', ':1:'],
    ['metric_tags { key: "a" value: "1" key: "b" value: "2" }', ':1: a second key in one map entry'],
    ['input {\n name: "a"', ':2:'],
  ])('fails on %j, with the line', (text, message) => {
    expect(() => parse(text)).toThrow(`m/config.pbtxt${message}`);
  });
});

test.each([
  [declare('input', 'a') + declare('input', 'a'), "input 'a' is declared twice"],
  ['input { name: "a" dims: 1 }', "input 'a' has no data_type"],
  [declare('output', 'a', 'FP32', ''), "output 'a' has no dims"],
  [declare('input', 'a', 'FP32', '0'), 'a size below 1'],
  [declare('input', 'a', 'FP32', '4', 'reshape { shape: [3] }'), 'dims [4] and reshape [3]'],
  ['backend: "python"', 'it has no inputs or outputs'],
  [
    `${declare('input', 'a')} max_batch_size: 4 dynamic_batching { preferred_batch_size: 8 }`,
    'preferred_batch_size has 8',
  ],
])('validateConfig fails on %j', (text, message) => {
  expect(() => validateConfig(parse(text))).toThrow(message);
});
