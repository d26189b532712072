// Works out the names of what a Python function returns, from its syntax tree.

import { type ASTNodeUnion, type ExprNode, iterChildNodes, type StmtNode } from 'py-ast';
import { lastNameOf } from '../../core/python/syntax-tree';

export type FunctionNode = Extract<StmtNode, { nodeType: 'FunctionDef' | 'AsyncFunctionDef' }>;

/** Stands for a result that is not a dict. */
export const LONE = Symbol('a lone result');

/** A dict's key, or undefined where only running the code would tell. */
type Key = string | typeof LONE | undefined;

/** Functions that call each other in a circle would otherwise be followed for ever. */
const MAX_DEPTH = 8;

export function isFunctionNamed(node: StmtNode, name: string | undefined): node is FunctionNode {
  return (node.nodeType === 'FunctionDef' || node.nodeType === 'AsyncFunctionDef') && node.name === name;
}

export function textOf(node: ASTNodeUnion | null | undefined): string | undefined {
  return node?.nodeType === 'Constant' && typeof node.value === 'string' ? node.value : undefined;
}

export class Results {
  /** `ownImports` is the names that the module imports from the user's other files, whose results may be dicts. */
  constructor(
    private readonly module: readonly StmtNode[],
    private readonly ownImports: readonly string[],
  ) {}

  /** Every key that any of the function's results may have. */
  keysReturnedBy(owner: FunctionNode, depth = 0): Key[] {
    const returned = statementsOf(owner).flatMap((node) =>
      node.nodeType === 'Return' && node.value ? node.value : [],
    );
    return returned.length > 0 ? returned.flatMap((value) => this.keysOf(value, owner, depth)) : [undefined];
  }

  private keysOf(value: ExprNode, owner: FunctionNode, depth: number): Key[] {
    const follow = (inner: ExprNode) => this.keysOf(inner, owner, depth + 1);
    if (depth > MAX_DEPTH) return [];
    switch (value.nodeType) {
      case 'Dict':
        return value.keys.flatMap((key, index) =>
          key ? [textOf(key)] : asDict(follow(value.values[index] as ExprNode)),
        );
      case 'DictComp':
        return [undefined];
      // A list with a dict for each row has the same outputs as a dict of lists.
      case 'ListComp':
        return value.elt.nodeType === 'Dict' ? follow(value.elt) : [LONE];
      case 'IfExp':
        return [...follow(value.body), ...follow(value.orelse)];
      case 'Await':
        return follow(value.value);
      case 'Name':
        return this.keysOfVariable(value.id, owner, follow);
      case 'Call': {
        if (lastNameOf(value.func) === 'dict') return keysPassedTo(value, follow);
        const root = lastNameOf(value.func.nodeType === 'Attribute' ? value.func.value : value.func);
        const helper = value.func.nodeType === 'Name' && this.module.findLast((node) => isFunctionNamed(node, root));
        if (helper) return this.keysReturnedBy(helper, depth + 1);
        return [this.ownImports.includes(root ?? '') ? undefined : LONE];
      }
      default:
        return [LONE];
    }
  }

  private keysOfVariable(name: string, owner: FunctionNode, follow: (value: ExprNode) => Key[]): Key[] {
    const isVariable = (node: ExprNode) => node.nodeType === 'Name' && node.id === name;
    const valuesIn = (statements: readonly ASTNodeUnion[]) =>
      statements.flatMap((node) =>
        'value' in node && node.value && targetsOf(node).some(isVariable) ? (node.value as ExprNode) : [],
      );
    const own = statementsOf(owner);
    const isParameter = [...owner.args.posonlyargs, ...owner.args.args].some(({ arg }) => arg === name);
    const values = valuesIn(own).length > 0 || isParameter ? valuesIn(own) : valuesIn(this.module);
    const keys = values.length > 0 ? values.flatMap(follow) : [LONE];
    if (keys.includes(LONE)) return keys as Key[];
    const set = own
      .flatMap(targetsOf)
      .flatMap((target) => (target.nodeType === 'Tuple' ? target.elts : target))
      .flatMap((target) => (target.nodeType === 'Subscript' && isVariable(target.value) ? [textOf(target.slice)] : []));
    const changed = own.flatMap((node): Key[] => {
      if (node.nodeType === 'AugAssign' && isVariable(node.target)) return asDict(follow(node.value));
      const call = node.nodeType === 'Expr' && node.value.nodeType === 'Call' ? node.value : undefined;
      if (call?.func.nodeType !== 'Attribute' || !isVariable(call.func.value)) return [];
      return call.func.attr === 'update' ? keysPassedTo(call, follow) : [undefined];
    });
    return [...(keys as Key[]), ...set, ...changed];
  }
}

/** The keys that `dict(...)` or `update(...)` is given. */
function keysPassedTo(
  { args, keywords }: Extract<ExprNode, { nodeType: 'Call' }>,
  follow: (value: ExprNode) => Key[],
): Key[] {
  return [
    ...asDict(args.flatMap(follow)),
    ...keywords.flatMap(({ arg, value }) => (arg ? [arg] : asDict(follow(value)))),
  ];
}

/** For a value that must be a dict, one that did not look like one has keys that are unknown. */
function asDict(keys: readonly Key[]): Key[] {
  return keys.map((key) => (key === LONE ? undefined : key));
}

function targetsOf(node: ASTNodeUnion): readonly ExprNode[] {
  return node.nodeType === 'Assign' ? node.targets : node.nodeType === 'AnnAssign' ? [node.target] : [];
}

/** The statements of a function at any depth, without those of the functions and classes inside it. */
function statementsOf(parent: ASTNodeUnion): ASTNodeUnion[] {
  const isBlock = (node: ASTNodeUnion) =>
    /^(If|(Async)?(For|With)|While|Try|TryStar|ExceptHandler|Match|MatchCase)$/.test(node.nodeType);
  return [...iterChildNodes(parent)].flatMap((node) => (isBlock(node) ? statementsOf(node) : node));
}
