// Finds the values that Python code gives to a variable, by Python's rules of scope.

import { type ASTNodeUnion, type ExprNode, iterChildNodes } from 'py-ast';

/** The nodes whose variables are their own. */
const SCOPES = /^((Async)?FunctionDef|Lambda|ClassDef|(List|Set|Dict)Comp|GeneratorExp)$/;

/** The node that a variable belongs to. Undefined stands for the module. */
type Scope = ASTNodeUnion | undefined;

export interface PossibleValues {
  /** A value is undefined where only running the code would tell, as for the variable of a loop. */
  readonly values: readonly (ExprNode | undefined)[];
  /** Whether the variable is a parameter, so that a caller may pass another value than its default. */
  readonly isParameter: boolean;
}

export class Variables {
  private readonly parents = new Map<ASTNodeUnion, ASTNodeUnion>();
  /** For each name, the nodes that bind or declare it in each scope. */
  private readonly bindings = new Map<string, Map<Scope, ASTNodeUnion[]>>();

  /** Takes every node of a module, each before its children. */
  constructor(nodes: readonly ASTNodeUnion[]) {
    for (const node of nodes) {
      for (const child of iterChildNodes(node)) this.parents.set(child, node);
      for (const name of namesBoundOrDeclaredBy(node)) {
        // An attribute such as `self.target` is shared by every method, so it counts as the module's.
        const scope = node.nodeType === 'Attribute' ? undefined : this.scopeOf(node);
        const scopes = this.bindings.get(name) ?? new Map<Scope, ASTNodeUnion[]>();
        this.bindings.set(name, scopes.set(scope, [...(scopes.get(scope) ?? []), node]));
      }
    }
  }

  /** The values that an expression may have: those of the variable that it names, or else the expression itself. */
  valuesOf(expression: ExprNode): PossibleValues {
    const scopes = this.bindings.get(dottedNameOf(expression) ?? '');
    if (!scopes) return { values: [expression], isParameter: false };
    const owner = this.ownerOf(this.scopeOf(expression), scopes);
    const bindings = [...scopes]
      .flatMap(([scope, nodes]) => (this.ownerOf(scope, scopes) === owner ? nodes : []))
      .filter(({ nodeType }) => nodeType !== 'Global' && nodeType !== 'Nonlocal');
    return {
      values: bindings.length > 0 ? bindings.map((node) => this.valueBoundBy(node)) : [undefined],
      isParameter: bindings.some(({ nodeType }) => nodeType === 'Arg'),
    };
  }

  /** The scope of the variable that a name means, where it is used in `innermost`. */
  private ownerOf(innermost: Scope, scopes: ReadonlyMap<Scope, readonly ASTNodeUnion[]>): Scope {
    for (let scope = innermost; scope; scope = this.scopeOf(scope)) {
      // A method does not see the variables of its class.
      if (scope.nodeType === 'ClassDef' && scope !== innermost) continue;
      const kinds = scopes.get(scope)?.map(({ nodeType }) => nodeType);
      if (kinds?.includes('Global')) return undefined;
      if (kinds && !kinds.includes('Nonlocal')) return scope;
    }
    return undefined;
  }

  private scopeOf(node: ASTNodeUnion): Scope {
    let scope = this.parents.get(node);
    while (scope && !SCOPES.test(scope.nodeType)) scope = this.parents.get(scope);
    return scope;
  }

  private valueBoundBy(node: ASTNodeUnion): ExprNode | undefined {
    const parent = this.parents.get(node);
    if (parent?.nodeType === 'Assign' || parent?.nodeType === 'AnnAssign') return parent.value;
    if (parent?.nodeType !== 'Arguments' || node.nodeType !== 'Arg') return undefined;
    // The defaults belong to the last of the positional parameters.
    const positional = [...parent.posonlyargs, ...parent.args];
    return positional.includes(node)
      ? parent.defaults.at(positional.indexOf(node) - positional.length)
      : (parent.kw_defaults[parent.kwonlyargs.indexOf(node)] ?? undefined);
  }
}

function namesBoundOrDeclaredBy(node: ASTNodeUnion): readonly string[] {
  if (node.nodeType === 'Global' || node.nodeType === 'Nonlocal') return node.names;
  if (node.nodeType === 'Arg') return [node.arg];
  const name = 'ctx' in node && node.ctx.nodeType === 'Store' && dottedNameOf(node);
  return name ? [name] : [];
}

/** The dotted name of a variable such as `self.target`. */
function dottedNameOf(node: ASTNodeUnion): string | undefined {
  if (node.nodeType === 'Name') return node.id;
  const owner = node.nodeType === 'Attribute' && dottedNameOf(node.value);
  return owner ? `${owner}.${node.attr}` : undefined;
}
