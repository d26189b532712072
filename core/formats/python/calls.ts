// Finds the `pb_utils.InferenceRequest(model_name=...)` calls of a Python model.

import type { ASTNodeUnion } from 'py-ast';
import type { CallScan, CallSyntax } from '../../model/calls';
import { lastNameOf, nodesOf, parseModule } from '../../python/syntax-tree';
import { type PossibleValues, Variables } from './variables';

const KEYWORD = 'InferenceRequest';

export const PYTHON_CALLS: CallSyntax = {
  sourceFiles: /\.py$/,
  keyword: KEYWORD,
  isCertain: true,
  isPython: true,
  scan: scanCalls,
};

function scanCalls(source: string): CallScan {
  const { statements, skipped } = parseModule(source);
  const nodes = [...nodesOf(statements)];
  const variables = new Variables(nodes);
  const targets = nodes.flatMap((node) => {
    if (node.nodeType !== 'Call' || lastNameOf(node.func) !== KEYWORD) return [];
    const argument = node.keywords.find(({ arg }) => arg === 'model_name')?.value;
    return argument ? targetsOf(variables.valuesOf(argument)) : [undefined];
  });
  // A syntax error must not make the models that are called around it look unused.
  const quotedInSkipped = skipped.flatMap(({ text }) => text.match(/(?<=["'])[^"'\n]+(?=["'])/g) ?? []);
  return {
    targets: targets.filter((target) => target !== undefined),
    hasComputedTarget: targets.includes(undefined) || skipped.some(({ text }) => text.includes(KEYWORD)),
    strings: [...nodes.flatMap((node) => literalOf(node) ?? []), ...quotedInSkipped],
  };
}

/** The models that a `model_name` argument may name. Undefined stands for one that is computed at run time. */
function targetsOf({ values, isParameter }: PossibleValues): (CallScan['targets'][number] | undefined)[] {
  const targets = values.map((value) => {
    const name = value && literalOf(value);
    return value && name !== undefined ? { name, line: value.lineno } : undefined;
  });
  // A literal is a certain target only if every value is one, since any other may replace it before the call.
  if (targets.includes(undefined)) return [undefined];
  return isParameter ? [...targets, undefined] : targets;
}

/** The content of a string literal, which may be an f-string with no value in it. */
function literalOf(node: ASTNodeUnion): string | undefined {
  const [only, ...others] = node.nodeType === 'JoinedStr' ? node.values : [node];
  return only?.nodeType === 'Constant' && others.length === 0 && typeof only.value === 'string'
    ? only.value
    : undefined;
}
