// The syntax tree of a step in TypeScript or JavaScript, and what its expressions may evaluate to. Nothing is run.

import { readFileSync } from 'node:fs';
import { type ParseError, parse } from '@babel/parser';
import type { Function as FunctionNode, Node, Program } from '@babel/types';
import { messageOf } from '../../core/base/errors';
import { failWith } from '../../core/base/findings';
import { decodeText } from '../../core/base/text';

/** An expression, with the functions around it from the innermost out, and last the module. */
export interface Scoped {
  readonly node: Node;
  readonly scopes: readonly Node[];
}

/** Helpers that call each other in a circle would otherwise be followed for ever. */
const MAX_DEPTH = 12;

/** The runtime loads steps with Babel's parser too, so what it refuses would not load either. */
export function parseScript(file: string): Program {
  try {
    const plugins = ['typescript', 'decorators-legacy'] as const;
    return parse(decodeText(readFileSync(file)), {
      sourceType: 'unambiguous',
      allowAwaitOutsideFunction: true,
      plugins: [...plugins],
    }).program;
  } catch (error) {
    const cause = `this cannot be parsed: ${messageOf(error).replace(/\.? \(\d+:\d+\)$/, '')}`;
    return failWith(
      'PIPELINE_INVALID',
      { file, line: (error as ParseError).loc?.line },
      cause,
      'correct the line',
      error,
    );
  }
}

export function isFunction(node: Node): node is FunctionNode {
  return 'params' in node && 'body' in node;
}

/** Every node under `root`. Unless `entersFunctions`, an inner function is given but not its content. */
export function* nodesUnder(root: Node, entersFunctions: boolean): Generator<Node> {
  const childrenOf = (node: Node): Node[] =>
    Object.values(node)
      .flat()
      .filter((value) => typeof value?.type === 'string')
      .reverse();
  const pending = childrenOf(root);
  for (let node = pending.pop(); node; node = pending.pop()) {
    yield node;
    if (entersFunctions || !isFunction(node)) for (const child of childrenOf(node)) pending.push(child);
  }
}

/** The text of a string literal, or of a template with nothing in it. */
export function literalOf(node: Node | null | undefined): string | undefined {
  if (node?.type === 'StringLiteral') return node.value;
  return node?.type === 'TemplateLiteral' && node.expressions.length === 0 ? node.quasis[0]?.value.cooked : undefined;
}

/** The name of a variable, of the last member in `a.b`, or of an object's member. */
export function nameOf(node: Node | null | undefined): string | undefined {
  if (node?.type === 'Identifier') return node.name;
  if (!node || !('computed' in node)) return undefined;
  const key = 'property' in node ? node.property : node.key;
  return literalOf(key) ?? (node.computed ? undefined : nameOf(key));
}

/** Follows variables, branches and the module's own functions. What cannot be followed is returned as it is. */
export function valuesOf({ node, scopes }: Scoped, depth = 0): Scoped[] {
  const follow = (inner: Node, within = scopes) => valuesOf({ node: inner, scopes: within }, depth + 1);
  if (depth > MAX_DEPTH) return [{ node, scopes }];
  if (node.type === 'AwaitExpression') return follow(node.argument);
  if (node.type === 'ConditionalExpression') return [...follow(node.consequent), ...follow(node.alternate)];
  if (node.type === 'TSAsExpression' || node.type === 'TSSatisfiesExpression' || node.type === 'TSNonNullExpression')
    return follow(node.expression);
  if (node.type === 'Identifier')
    return assignedTo(node.name, scopes)?.flatMap((each) => valuesOf(each, depth + 1)) ?? [{ node, scopes }];
  const [callee, ...others] =
    node.type === 'CallExpression' && node.callee.type === 'Identifier' ? follow(node.callee) : [];
  if (!callee || others.length > 0 || !isFunction(callee.node)) return [{ node, scopes }];
  return returnedBy(callee.node, callee.scopes).flatMap((each) => valuesOf(each, depth + 1));
}

export function returnedBy(inner: FunctionNode, around: readonly Node[]): Scoped[] {
  const scopes = [inner, ...around];
  if (inner.body.type !== 'BlockStatement') return [{ node: inner.body, scopes }];
  return [...nodesUnder(inner, false)].flatMap((node) =>
    node.type === 'ReturnStatement' && node.argument ? { node: node.argument, scopes } : [],
  );
}

/** Each value that the nearest variable of this name is given. It is undefined for a parameter, an import or a pattern. */
function assignedTo(name: string, [scope, ...outer]: readonly Node[]): Scoped[] | undefined {
  if (!scope) return undefined;
  const nodes = [...nodesUnder(scope, false)];
  const binds = (pattern: Node) =>
    [pattern, ...nodesUnder(pattern, false)].some((each) => each.type === 'Identifier' && each.name === name);
  const patterns = nodes.flatMap((node) =>
    node.type === 'VariableDeclarator' && node.id.type !== 'Identifier' ? node.id : [],
  );
  if ([...(isFunction(scope) ? scope.params : []), ...patterns].some(binds)) return undefined;
  const values = nodes.flatMap((node): Node[] => {
    if (node.type === 'FunctionDeclaration') return node.id?.name === name ? [node] : [];
    const [target, value] =
      node.type === 'VariableDeclarator'
        ? [node.id, node.init]
        : node.type === 'AssignmentExpression'
          ? [node.left, node.right]
          : [];
    return target?.type === 'Identifier' && target.name === name && value ? [value] : [];
  });
  return values.length > 0 ? values.map((node) => ({ node, scopes: [scope, ...outer] })) : assignedTo(name, outer);
}
