// Reads the tensors of a step in TypeScript or JavaScript from its syntax tree.

import type { CallExpression, Node, Program } from '@babel/types';
import type { Port } from './ports';
import type { ScriptTensors } from './python-tensors';
import { isFunction, literalOf, nameOf, nodesUnder, returnedBy, type Scoped, valuesOf } from './typescript-syntax';

/** `modules` is those that the script imports, which may read inputs too. It returns undefined if no step is exported. */
export function typescriptTensors(script: Program, modules: readonly Program[]): ScriptTensors | undefined {
  const exported = defaultExportOf(script);
  const [step] = exported ? valuesOf({ node: exported, scopes: [script] }).flatMap(withoutDefineStep) : [];
  if (!step || isFunction(step.node) || step.node.type.startsWith('Class')) return undefined;
  const inputs = [script, ...modules].flatMap(inputsOf);
  const tensors = {
    inputs: inputs.includes(undefined) ? [] : merged(inputs as Port[], 'either'),
    inputNames: 'some',
    outputNames: 'some',
  } as const;
  if (step.node.type !== 'ObjectExpression') return { ...tensors, outputs: [] };

  const { properties } = step.node;
  const member = properties.find((each) => nameOf(each) === 'run');
  if (!member && !properties.some(({ type }) => type === 'SpreadElement')) return undefined;
  const [run] = member ? valuesOf({ ...step, node: member.type === 'ObjectProperty' ? member.value : member }) : [];
  const outputs =
    run && isFunction(run.node) ? returnedBy(run.node, run.scopes).flatMap((each) => membersOf(each)) : [];
  return { ...tensors, outputs: outputs.includes(undefined) ? [] : merged(outputs as Port[], 'both') };
}

function defaultExportOf({ body }: Program): Node | undefined {
  return body
    .flatMap((statement): Node[] => {
      if (statement.type === 'ExportDefaultDeclaration') return [statement.declaration];
      if (statement.type === 'TSExportAssignment') return [statement.expression];
      if (statement.type === 'ExportNamedDeclaration')
        return statement.specifiers.flatMap((each) =>
          each.type === 'ExportSpecifier' && nameOf(each.exported) === 'default' ? each.local : [],
        );
      const expression = statement.type === 'ExpressionStatement' ? statement.expression : undefined;
      return expression?.type === 'AssignmentExpression' && /^(exports|default)$/.test(nameOf(expression.left) ?? '')
        ? [expression.right]
        : [];
    })
    .at(-1);
}

function withoutDefineStep(value: Scoped): Scoped[] {
  const [argument] = isCallOf(value.node, 'defineStep') ? value.node.arguments : [];
  return argument ? valuesOf({ ...value, node: argument }) : [value];
}

/** Whether it calls a function of this name, or with `owner` a method of a variable or a member of that name. */
function isCallOf(node: Node, name: string, owner?: string): node is CallExpression {
  if (node.type !== 'CallExpression' || nameOf(node.callee) !== name) return false;
  return owner === undefined || (node.callee.type === 'MemberExpression' && nameOf(node.callee.object) === owner);
}

function textOf(node: Node | undefined, scopes: readonly Node[]): string | undefined {
  const [only, ...others] = node ? valuesOf({ node, scopes }) : [];
  return others.length === 0 ? literalOf(only?.node) : undefined;
}

function typesOf(datatype: string | undefined): string[] | undefined {
  return datatype === undefined ? undefined : [datatype];
}

/** Each `inputs.get('name', 'TYPE')`, or undefined for a computed name. One whose presence is tested for is optional. */
function inputsOf(module: Program): (Port | undefined)[] {
  const nodes = [...nodesUnder(module, true)];
  const argumentsOf = (method: string, owner: string) =>
    nodes.flatMap((node) =>
      isCallOf(node, method, owner) ? [node.arguments.map((each) => textOf(each, [module]))] : [],
    );
  const tested = argumentsOf('includes', 'names').flat();
  // What is passed to texts() is text, whether or not the read says so.
  const asText = nodes.flatMap((node) =>
    isCallOf(node, 'texts') && node.arguments[0] && isCallOf(node.arguments[0], 'get', 'inputs')
      ? [textOf(node.arguments[0].arguments[0], [module])]
      : [],
  );
  return argumentsOf('get', 'inputs').map(([name, datatype = asText.includes(name) ? 'BYTES' : undefined]) =>
    name === undefined ? undefined : { name, datatypes: typesOf(datatype), isOptional: tested.includes(name) },
  );
}

/** The members of a returned object, with those that are set on it afterwards. Undefined stands for unknown ones. */
function membersOf(returned: Scoped): (Port | undefined)[] {
  const { node: variable, scopes } = returned;
  const nodes = variable.type === 'Identifier' && scopes[0] ? [...nodesUnder(scopes[0], true)] : [];
  const isVariable = (node: Node | undefined) => node?.type === 'Identifier' && node.name === nameOf(variable);
  const added = nodes.flatMap((node) => {
    if (isCallOf(node, 'assign') && isVariable(node.arguments[0])) return [undefined];
    const isSet =
      node.type === 'AssignmentExpression' && node.left.type === 'MemberExpression' && isVariable(node.left.object);
    return isSet ? portsOf(nameOf(node.left), { node: node.right, scopes }) : [];
  });
  const written = valuesOf(returned).flatMap((value) =>
    value.node.type !== 'ObjectExpression'
      ? [undefined]
      : value.node.properties.flatMap((member) => {
          if (member.type === 'ObjectProperty') return portsOf(nameOf(member), { ...value, node: member.value });
          return member.type === 'SpreadElement' && member.argument.type !== 'Identifier'
            ? membersOf({ ...value, node: member.argument })
            : [undefined];
        }),
  );
  return [...written, ...added];
}

/** One port for each value that an output may have. */
function portsOf(name: string | undefined, expression: Scoped): (Port | undefined)[] {
  if (name === undefined) return [undefined];
  return valuesOf(expression).map(({ node, scopes }) => {
    const [first, second] = node.type === 'CallExpression' ? node.arguments : [];
    if (isCallOf(node, 'tensor')) return { name, datatypes: typesOf(textOf(first, scopes)), shape: shapeOf(second) };
    return { name, datatypes: isCallOf(node, 'get') ? typesOf(textOf(second, scopes)) : undefined };
  });
}

/** A list that is written out gives the rank, and each plain number after the rows gives a size. */
function shapeOf(node: Node | undefined): number[] | undefined {
  const sizes = node?.type === 'ArrayExpression' ? node.elements : [];
  if (sizes.length === 0 || sizes.some((size) => size?.type === 'SpreadElement')) return undefined;
  return sizes.map((size, axis) => (axis > 0 && size?.type === 'NumericLiteral' && size.value) || -1);
}

/** One port for each name. An output's type is known only if all its values agree, whereas any read gives an input's. */
function merged(ports: readonly Port[], needs: 'both' | 'either'): Port[] {
  return [...new Set(ports.map(({ name }) => name))].map((name) => {
    const own = ports.filter((port) => port.name === name);
    const agreed = <T>(all: readonly T[]) => {
      const values = needs === 'both' ? all : all.filter(Boolean);
      return values.every((value) => String(value) === String(values[0])) ? values[0] : undefined;
    };
    return {
      ...own[0],
      name,
      datatypes: agreed(own.map(({ datatypes }) => datatypes)),
      shape: agreed(own.map(({ shape }) => shape)),
    };
  });
}
