import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { ModelSource, MultiModelEndpoint, Runtime, Step } from '../../dist/lib';
import { folder, onnx, write } from '../support/files';
import { archiveOf, pipelineStack, refusalOf, TOKENIZER } from '../support/pipelines';
import { output, smserve } from '../support/processes';
import { CPU, newStack, notesOf, warningsOf } from '../support/stacks';

const file = (name: string, content: string | Buffer, others = {}) =>
  join(folder({ [name]: content, ...others }), name);
const model = (name: string, options?) => Step.model(file(`${name}.onnx`, onnx(name)), options);
const tokenizer = (options?) => Step.tokenizer(file('tokenizer.json', TOKENIZER), options);
const python = (source: string, options?) => Step.script(file('mine.py', source), options);
const typescript = (source: string) => Step.script(file('mine.ts', source));

test.each<[string, () => Step[], RegExp]>([
  [
    'a type',
    () => [model('double'), model('lookup', { inputs: { x: 'y' } })],
    /output 'y' of step 'double' is FP32 \[-1, -1\], but input 'x' of step 'lookup' takes INT64 \[-1, 1\]/,
  ],
  [
    'a shape',
    () => [model('lookup'), model('fixed', { inputs: { x: 'y' } })],
    /step 'lookup' is FP32 \[-1, 1\], but input 'x' of step 'fixed' takes FP32 \[-1, 3\]/,
  ],
  [
    'a missing step',
    () => [tokenizer(), Step.meanPooling()],
    /step 'pooling' takes 'token_embeddings' .* but step 'tokenizer' before it gives 'input_ids'/,
  ],
  [
    'two open inputs',
    () => [model('lookup'), model('divide')],
    /step 'divide' takes 'a' \(INT32 \[-1, 1\]\), 'b' .* step 'lookup' before it gives 'y'/,
  ],
  ['a misspelt key', () => [model('double', { inputs: { xx: 'a' } })], /inputs has the key 'xx'.*did you mean 'x'/],
  [
    'a misspelt output',
    () => [tokenizer(), model('encoder'), Step.topK({ inputs: { scores: 'poooled' } })],
    /did you mean 'pooled'/,
  ],
  [
    'a later step',
    () => [model('double', { inputs: { x: 'triple.y' } }), model('triple')],
    /list the steps in the order/,
  ],
  [
    'two outputs of one name',
    () => [model('double', { inputs: { x: 'a' } }), model('triple', { inputs: { x: 'a' } })],
    /step 'double' and output 'y' of step 'triple' would have the same name/,
  ],
  [
    'too few labels',
    () => [model('fixed'), Step.topK({ labels: file('l.json', '{"id2label": {"0": "a", "1": "b"}}') })],
    /2 labels, but the scores in 'y' are for 3 classes/,
  ],
  ['no labels', () => [model('double'), Step.topK({ labels: file('l.txt', '\n') })], /file of labels is empty/],
  ['one score for each row', () => [model('lookup'), Step.topK()], /nothing to rank.*acrossRows/s],
  ['an image of no size', () => [Step.image()], /give width and height/],
  [
    'an image of another size',
    () => [Step.image({ width: 5 }), model('channels')],
    /its width is 5, but the next step takes/,
  ],
  [
    'a mean for two channels',
    () => [Step.image({ mean: [1, 2] }), model('channels')],
    /step 'image': parameter 'mean' must be one number, or 3/,
  ],
  ['a batch that the file forbids', () => [model('fixed', { maxBatchSize: 8 })], /first dimension of 'x' is fixed/],
  ['a misspelt datatype', () => [model('sum', { inputTypes: { x: 'FP33' } })], /'FP33' is not a datatype/],
  ['a missing file', () => [Step.model('no/such.onnx')], /no\/such.onnx.*this does not exist/s],
  ['missing weights', () => [model('external')], /weights.bin/],
  [
    'a Git LFS pointer',
    () => [
      Step.model(file('m.onnx', `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 9\n`)),
    ],
    /m\.onnx.*git lfs pull/s,
  ],
  [
    'the wrong JSON file',
    () => [Step.tokenizer(file('tokenizer_config.json', '{"model_max_length": 512}'))],
    /tokenizer_config.json.*not a tokenizer/s,
  ],
  [
    'a syntax error',
    () => [python('def run(x):\n    return {"y": x\n')],
    /mine.py:2.*PYTHON_SYNTAX|PYTHON_SYNTAX.*mine.py:2/s,
  ],
  ['no function', () => [python('def main(x): pass')], /defines no function run/],
  [
    'keys that are computed',
    () => [python('def run(x: list[str]):\n    return {key: x for key in "ab"}')],
    /outputs cannot be read.*outputTypes/s,
  ],
  [
    'an import that nothing provides',
    () => [python('import nowhere_at_all\ndef run(x: list[str]): return x')],
    /mine.py:1.*nowhere_at_all/s,
  ],
  [
    'an npm package',
    () => [typescript("import _ from 'lodash';\nexport default {};")],
    /mine.ts:1.*'lodash', which the endpoint does not have/s,
  ],
  [
    'a missing module',
    () => [typescript("\nimport a from './gone';\nexport default {};")],
    /mine.ts:2.*'.\/gone', which does not exist/s,
  ],
  [
    'a misspelt option',
    () => [Step.meanPooling({ normalise: true })],
    /no option 'normalise'; did you mean 'normalize'/,
  ],
  ['broken TypeScript', () => [typescript('\nconst = ;')], /mine.ts:2: this cannot be parsed/],
  ['a function in place of a step', () => [typescript('export default function run() {}')], /exports no step/],
  [
    'a step that would be passed over',
    () => [model('lookup'), model('longs')],
    /step 'lookup' is FP32 .* step 'longs' takes INT64/,
  ],
  ['no steps', () => [], /needs a list of steps/],
])('%s is named at synthesis', (_what, steps, message) => {
  expect(refusalOf(steps)).toMatch(message);
});

test('a step that nothing uses, and a container that cannot run pipelines, are refused', () => {
  const steps = () => [model('double', { inputs: { x: 'a' } }), model('triple', { inputs: { x: 'a' } })];
  expect(refusalOf(steps, { outputs: { y: 'double' } })).toMatch(/step 'triple': nothing uses its outputs/);
  expect(refusalOf(() => [model('double')], {}, { runtime: Runtime.triton('25.04') })).toMatch(/use Runtime.bundled/);
});

test('synthesis says what the pipeline takes and gives, and warns of a type that it assumed', () => {
  const stack = pipelineStack([tokenizer(), model('encoder'), Step.meanPooling()]);
  expect(notesOf(stack).join()).toContain(
    'takes text (BYTES), runs tokenizer, encoder, pooling, and gives embedding (FP32 [-1, 3])',
  );
  expect(warningsOf(stack)).toEqual([]);
  expect(warningsOf(pipelineStack([python('def run(x): return x')]))).toEqual([
    expect.stringContaining('taken as FP32'),
  ]);
});

test('a script is packed with what it names and nothing else, and only a change to that makes a new archive', async () => {
  const files = {
    'mine.py':
      'import json\nNAMES = "table.csv", ".env", "tables", f"{__file__}/part-{1}.bin"\ndef run(x: list[str]): return {"data": x}',
    'table.csv': '1',
    '.env': 'KEY=1',
    'weights.bin': '1',
    'json/notes.txt': '',
    'tables/a.csv': '1',
    'tables/.key': '',
    'data/train.csv': '',
    'part-1.bin': '1',
    'more/b.txt': 'b',
  };
  const project = folder(files);
  const pack = () => archiveOf([Step.script(join(project, 'mine.py'), { files: ['more'] })]);
  const first = pack();
  expect((await output(['tar', 'tzf', first])).split('\n').filter((path) => !path.endsWith('/'))).toEqual([
    'mine/1/mine.py',
    'mine/1/more/b.txt',
    'mine/1/part-1.bin',
    'mine/1/table.csv',
    'mine/1/tables/a.csv',
    'mine/config.pbtxt',
    'pipeline/config.pbtxt',
  ]);
  expect(await output(smserve('check', first, '--offline'))).toMatch(/no errors/i);
  write(project, { 'weights.bin': '2' });
  expect(basename(pack())).toBe(basename(first));
  write(project, { 'table.csv': '2' });
  expect(basename(pack())).not.toBe(basename(first));
});

test('pipelines are archives of a multi-model endpoint like any other', () => {
  const stack = newStack();
  const models = {
    'a.tar.gz': ModelSource.fromPipeline([model('double')]),
    'b.tar.gz': ModelSource.fromPipeline([model('triple')]),
  };
  new MultiModelEndpoint(stack, 'E', { models, instanceType: CPU });
  expect(readdirSync(App.of(stack).synth().directory).filter((name) => name.endsWith('.tar.gz'))).toHaveLength(2);
});
