// Reads the tensors of a step in Python from its syntax tree. Nothing is run.

import { type ASTNodeUnion, type ExprNode, iterChildNodes, type StmtNode } from 'py-ast';
import { lastNameOf, nodesOf, parseModule } from '../../core/python/syntax-tree';
import type { Port } from './ports';

export interface ScriptTensors {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Whether the code can have no other inputs, or outputs, than these. */
  readonly areInputsCertain?: boolean;
  readonly areOutputsCertain?: boolean;
}

type FunctionNode = Extract<StmtNode, { nodeType: 'FunctionDef' }>;

/** The parameter of `run` that gets what `load` returned. */
const STATE = 'state';

/** Returns undefined for a module that defines no `run`. */
export function functionTensors(source: string): ScriptTensors | undefined {
  const run = parseModule(source).statements.findLast(
    (node): node is FunctionNode => node.nodeType === 'FunctionDef' && node.name === 'run',
  );
  if (!run) return undefined;
  const { args, defaults, kwonlyargs, kw_defaults, kwarg } = run.args;
  const parameters = [
    ...args.map((each, index) => ({ ...each, isOptional: index >= args.length - defaults.length })),
    ...kwonlyargs.map((each, index) => ({ ...each, isOptional: Boolean(kw_defaults[index]) })),
  ];
  const inputs = parameters.flatMap(({ arg: name, annotation, isOptional }): Port[] =>
    name === STATE ? [] : [{ name, isOptional, datatypes: datatypesOf(annotation) }],
  );
  const results = returnedBy(run).map((value) => keysOf(value, run));
  const [first = []] = results;
  const areOutputsCertain = results.length > 0 && results.every((keys) => keys !== undefined);
  // Only a key that every result has can be promised to the next step.
  const names = areOutputsCertain ? first.filter((key) => results.every((keys) => keys?.includes(key))) : [];
  const mayBeDict =
    results.length === 0 || [...nodesOf(returnedBy(run).flatMap((value) => valuesOf(value, run)))].some(isDict);
  const outputs = (areOutputsCertain || mayBeDict ? names : ['output']).map((name) => ({ name }));
  return { inputs, outputs, areInputsCertain: !kwarg, areOutputsCertain };
}

/** The tensors that a `TritonPythonModel` names in its calls. Those of a call to another model look the same. */
export function tritonTensors(source: string): ScriptTensors {
  const calls = [...nodesOf(parseModule(source).statements)].filter((node) => node.nodeType === 'Call');
  const namesIn = (callee: string, position: number): Port[] => {
    const names = calls.filter(({ func }) => lastNameOf(func) === callee).map(({ args }) => textOf(args[position]));
    return names.includes(undefined) ? [] : [...new Set(names)].map((name = '') => ({ name }));
  };
  const callsOthers = calls.some(({ func }) => lastNameOf(func) === 'InferenceRequest');
  return { inputs: namesIn('get_input_tensor_by_name', 1), outputs: callsOthers ? [] : namesIn('Tensor', 0) };
}

function textOf(node: ExprNode | null | undefined): string | undefined {
  return node?.nodeType === 'Constant' && typeof node.value === 'string' ? node.value : undefined;
}

/** Reads annotations such as `list[str]` and `NDArray[np.float32]`. */
function datatypesOf(annotation: ExprNode | null | undefined): string[] | undefined {
  const words = [...nodesOf(annotation ? [annotation] : [])].map(
    (node) => textOf(node as ExprNode) ?? lastNameOf(node as ExprNode),
  );
  const text = words.join(' ');
  if (/\b(str|bytes)\b/.test(text)) return ['BYTES'];
  const [, kind, bits] = /\b(float|u?int)(8|16|32|64)\b/.exec(text) ?? [];
  return kind ? [`${kind === 'float' ? 'FP' : kind.toUpperCase()}${bits}`] : undefined;
}

/** The nodes of a function's own body, without those of the functions inside it. */
function* ownNodes(parent: ASTNodeUnion): Generator<ASTNodeUnion> {
  for (const node of iterChildNodes(parent)) {
    if (/Def$/.test(node.nodeType) || 'ctx' in node) continue;
    yield node;
    if (!/^(Return|Assign|Expr)$/.test(node.nodeType)) yield* ownNodes(node);
  }
}

function returnedBy(run: FunctionNode): ExprNode[] {
  return [...ownNodes(run)].flatMap((node) => (node.nodeType === 'Return' && node.value ? node.value : []));
}

/** An expression itself, or for a variable each value that is assigned to it. */
function valuesOf(value: ExprNode, run: FunctionNode): ExprNode[] {
  if (value.nodeType !== 'Name') return [value];
  return [...ownNodes(run)].flatMap((node) =>
    node.nodeType === 'Assign' && node.targets.some((target) => target.nodeType === 'Name' && target.id === value.id)
      ? node.value
      : [],
  );
}

function isDict(node: ASTNodeUnion): boolean {
  return /^Dict/.test(node.nodeType) || (node.nodeType === 'Call' && lastNameOf(node.func) === 'dict');
}

/** The keys of a returned dict, if all are written out. A variable's keys include those that are set one by one. */
function keysOf(returned: ExprNode, run: FunctionNode): string[] | undefined {
  const [value, ...others] = valuesOf(returned, run);
  if (!value || others.length > 0 || !isDict(value)) return undefined;
  const written =
    value.nodeType === 'Dict'
      ? value.keys.map(textOf)
      : value.nodeType === 'Call' && value.args.length === 0
        ? value.keywords.map(({ arg }) => arg ?? undefined)
        : [undefined];
  const added = [...ownNodes(run)]
    .flatMap((node) => (node.nodeType === 'Assign' ? node.targets : []))
    .flatMap((target) =>
      target.nodeType === 'Subscript' && returned.nodeType === 'Name' && lastNameOf(target.value) === returned.id
        ? [textOf(target.slice)]
        : [],
    );
  const keys = [...new Set([...written, ...added])];
  return keys.every((key) => key !== undefined) ? keys : undefined;
}
