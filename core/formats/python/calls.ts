// Finds the `pb_utils.InferenceRequest(model_name=...)` calls of a Python model.

import type { ASTNodeUnion, ExprNode } from 'py-ast';
import type { CallScan, CallSyntax } from '../../model/calls';
import { lastNameOf, nodesOf, parseStatements } from '../../python/syntax-tree';

export const PYTHON_CALLS: CallSyntax = {
  sourceFiles: /\.py$/,
  keyword: 'InferenceRequest',
  isCertain: true,
  isPython: true,
  scan: scanCalls,
};

function scanCalls(source: string): CallScan {
  const nodes = [...nodesOf(parseStatements(source))];
  const bindings = bindingsIn(nodes);
  const targets = nodes.flatMap((node) => {
    if (node.nodeType !== 'Call' || lastNameOf(node.func) !== 'InferenceRequest') return [];
    const argument = node.keywords.find(({ arg }) => arg === 'model_name')?.value;
    const values = (argument && bindings.get(dottedNameOf(argument) ?? '')) ?? [argument];
    return values.map((value) => {
      const name = value && literalOf(value);
      return value && name !== undefined ? { name, line: value.lineno } : undefined;
    });
  });
  return {
    targets: targets.filter((target) => target !== undefined),
    hasComputedTarget: targets.includes(undefined),
    strings: nodes.flatMap((node) => literalOf(node) ?? []),
  };
}

/** The values that each variable is given. A parameter, a loop or any other way of binding it counts as undefined. */
function bindingsIn(nodes: readonly ASTNodeUnion[]): Map<string, (ExprNode | undefined)[]> {
  const assigned = new Map<ASTNodeUnion, ExprNode | undefined>();
  const bindings = new Map<string, (ExprNode | undefined)[]>();
  for (const node of nodes) {
    if (node.nodeType === 'Assign') for (const target of node.targets) assigned.set(target, node.value);
    if (node.nodeType === 'AnnAssign') assigned.set(node.target, node.value);
    const name =
      node.nodeType === 'Arg' ? node.arg : 'ctx' in node && node.ctx.nodeType === 'Store' && dottedNameOf(node);
    if (name) bindings.set(name, [...(bindings.get(name) ?? []), assigned.get(node)]);
  }
  // A name is a certain target only if every binding is a literal, since any other may replace it before the call.
  for (const [name, values] of bindings)
    if (values.some((value) => !value || literalOf(value) === undefined)) bindings.set(name, [undefined]);
  return bindings;
}

/** The dotted name of a variable such as `self.target`. */
function dottedNameOf(node: ASTNodeUnion): string | undefined {
  if (node.nodeType === 'Name') return node.id;
  const owner = node.nodeType === 'Attribute' && dottedNameOf(node.value);
  return owner ? `${owner}.${node.attr}` : undefined;
}

/** The content of a string literal, which may be an f-string with no value in it. */
function literalOf(node: ASTNodeUnion): string | undefined {
  const [only, ...others] = node.nodeType === 'JoinedStr' ? node.values : [node];
  return only?.nodeType === 'Constant' && others.length === 0 && typeof only.value === 'string'
    ? only.value
    : undefined;
}
