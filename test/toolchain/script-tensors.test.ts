// What synthesis reads from a step's code, in the many ways that people write one.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseModule } from '../../core/python/syntax-tree';
import { describePort } from '../../toolchain/pipeline/ports';
import { functionTensors } from '../../toolchain/pipeline/python-tensors';
import { parseScript } from '../../toolchain/pipeline/typescript-syntax';
import { typescriptTensors } from '../../toolchain/pipeline/typescript-tensors';
import { folder } from '../support/files';

const listed = (ports) =>
  ports.map((port) => (port.datatypes || port.shape ? `${port.name} ${describePort(port)}` : port.name)).join(', ');
const python = (source: string) => functionTensors(parseModule(source).statements, (name) => name === 'mine');
const typescript = (source: string) => typescriptTensors(parseScript(join(folder({ 's.ts': source }), 's.ts')), []);
const step = (body: string, before = '') =>
  `${before}\nexport default defineStep({ async run({ inputs }) { const x = inputs.get('x', 'FP32'); ${body} } });`;

test.each([
  ['return x', 'output'],
  ['return [{0: "no"}[each] for each in x]', 'output'],
  ['return dict(a=x, **{"b": x})', 'a, b'],
  ['return {"a": x} if x else {"b": x}', 'a, b'],
  ['if x: return {"a": x}\n  return {"a": x, "b": x}', 'a, b'],
  ['out: dict = {"a": x}\n  out.update(b=x)\n  out["c"], out["d"] = x, x\n  return out', 'a, c, d, b'],
  ['def inner(): return {"no": 1}\n  return helper(x)', 'z'],
  ['return [{"label": each} for each in x]', 'label'],
  ['return {key: x for key in "ab"}', ''],
  ['out = {}\n  for key in "ab": out[key] = x\n  return out', ''],
  ['return other(x)', ''],
  ['if x: return x\n  return {"a": x}', ''],
])('Python that does %j gives %j', (body, outputs) => {
  expect(
    listed(python(`from mine import other\ndef helper(x): return {"z": x}\ndef run(x):\n  ${body}\n`).outputs),
  ).toBe(outputs);
});

test("a Python function's annotations give its inputs' types", () => {
  const { inputs } = python(
    'def run(a, /, b: "list[str]", c: NDArray[np.float16], state, *, d: list[int] = None): return a',
  );
  expect(listed(inputs)).toBe('a, b BYTES, c FP16, d INT64');
  expect(inputs.map(({ isOptional }) => isOptional)).toEqual([false, false, false, true]);
});

test.each([
  [step("return { y: tensor('INT32', [n, 3], []), x };"), 'y INT32 [-1, 3], x FP32'],
  [
    step("const y: Tensor = tensor('BOOL', x.shape, []); const result = { y }; result.z = x; return result;"),
    'y BOOL, z FP32',
  ],
  [step('return await pack(x);', "const pack = async (x) => ({ y: tensor('FP64', [1], []) });"), 'y FP64 [-1]'],
  [
    step(
      'const { value } = pack(x); return { y: value };',
      "function pack() { return { value: tensor('FP64', [1], []) }; }",
    ),
    'y',
  ],
  [step("let y = tensor('INT32', [1], []); y = x; return { y };"), 'y'],
  [
    step(
      "const y = x; [1].map(() => ({ no: 1 })); return /['{]/.test('') ? { y } : { y, z: y };",
      "function f() { const y = tensor('BOOL'); }",
    ),
    'y FP32, z FP32',
  ],
  [
    "const run = ({ inputs }) => ({ y: inputs.get('x') }); module.exports = { load: () => ({ no: tensor('FP32') }), run };",
    'y',
  ],
  [step('return { [name]: x };'), ''],
  [step('return imported(x);'), ''],
])('TypeScript %# gives its outputs', (source, outputs) => {
  expect(listed(typescript(source).outputs)).toBe(outputs);
});

test("a TypeScript step's reads give its inputs", () => {
  const body =
    "texts(request.inputs.get(NAME)); if (inputs.names.includes('z')) inputs.get('z', 'BOOL'); new Map().get('no'); return { x };";
  const { inputs } = typescript(step(body, "const NAME = 'words';"));
  expect(listed(inputs)).toBe('x FP32, words BYTES, z BOOL');
  expect(inputs.map(({ isOptional }) => isOptional)).toEqual([false, false, true]);
});
