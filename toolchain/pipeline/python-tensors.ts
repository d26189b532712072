// Reads the tensors of a step in Python from its syntax tree. Nothing is run.

import type { ExprNode, StmtNode } from 'py-ast';
import { lastNameOf, nodesOf } from '../../core/python/syntax-tree';
import type { Coverage, Port } from './ports';
import { isFunctionNamed, LONE, Results, textOf } from './python-results';

export interface ScriptTensors {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly inputNames: Coverage;
  readonly outputNames: Coverage;
  /** Whether `run` has the parameter that gets what `load` returned. A decorator may hide that from the worker. */
  readonly takesState?: boolean;
}

const STATE = 'state';

/** Returns undefined for a module that defines no `run`. `isOwn` tells the modules that lie beside it. */
export function functionTensors(
  module: readonly StmtNode[],
  isOwn: (name: string) => boolean,
): ScriptTensors | undefined {
  const run = module.findLast((node) => isFunctionNamed(node, 'run'));
  if (!run) return undefined;
  const { posonlyargs, args, defaults, kwonlyargs, kw_defaults, kwarg } = run.args;
  const positional = [...posonlyargs, ...args];
  const parameters = [
    ...positional.map((each, index) => ({ ...each, isOptional: index >= positional.length - defaults.length })),
    ...kwonlyargs.map((each, index) => ({ ...each, isOptional: Boolean(kw_defaults[index]) })),
  ];
  const inputs = parameters.flatMap(({ arg: name, annotation, isOptional }): Port[] =>
    name === STATE ? [] : [{ name, isOptional, datatypes: datatypesOf(annotation) }],
  );
  const ownImports = module.flatMap((node) =>
    node.nodeType === 'Import' || node.nodeType === 'ImportFrom'
      ? node.names.flatMap(({ name, asname }) =>
          isOwn((node.nodeType === 'Import' ? name : node.module) ?? '') ? (asname ?? name) : [],
        )
      : [],
  );
  const keys = [...new Set(new Results(module, ownImports).keysReturnedBy(run))];
  const isLone = keys.length === 1 && keys[0] === LONE;
  const names = keys.every((key) => typeof key === 'string') ? keys : [];
  return {
    inputs,
    outputs: (isLone ? ['output'] : names).map((name) => ({ name })),
    inputNames: kwarg ? 'some' : 'all',
    outputNames: isLone ? 'guessed' : 'some',
    takesState: parameters.some(({ arg }) => arg === STATE),
  };
}

/** The tensors that a `TritonPythonModel` names in its calls. Those of a call to another model look the same. */
export function tritonTensors(module: readonly StmtNode[]): ScriptTensors {
  const calls = [...nodesOf(module)].filter((node) => node.nodeType === 'Call');
  const namesIn = (callee: string, position: number): Port[] => {
    const names = calls.filter(({ func }) => lastNameOf(func) === callee).map(({ args }) => textOf(args[position]));
    return names.includes(undefined) ? [] : [...new Set(names)].map((name = '') => ({ name }));
  };
  const callsOthers = calls.some(({ func }) => lastNameOf(func) === 'InferenceRequest');
  return {
    inputs: namesIn('get_input_tensor_by_name', 1),
    outputs: callsOthers ? [] : namesIn('Tensor', 0),
    inputNames: 'some',
    outputNames: 'some',
  };
}

/** Reads annotations such as `list[str]` and `NDArray[np.float32]`. */
function datatypesOf(annotation: ExprNode | null | undefined): string[] | undefined {
  const words = [...nodesOf(annotation ? [annotation] : [])].map(
    (node) => textOf(node) ?? lastNameOf(node as ExprNode),
  );
  const text = words.join(' ');
  if (/\b(str|bytes)\b/.test(text)) return ['BYTES'];
  const [, kind, bits] = /\b(float|u?int)(8|16|32|64)\b/.exec(text) ?? [];
  if (!kind && /\bint\b/.test(text)) return ['INT64'];
  if (!kind && /\bfloat\b/.test(text)) return ['FP64'];
  return kind ? [`${kind === 'float' ? 'FP' : kind.toUpperCase()}${bits}`] : undefined;
}
