// Finds what a Python module imports and defines, from its syntax tree and without running it.

import type { SyntaxNode } from '@lezer/common';
import type { ModelFiles } from '../files/model-files';
import { childrenOf, PythonSource } from './source';

export interface PythonImport {
  /** The dotted name, led by a dot for each level of a relative import. */
  readonly module: string;
  /** The names that `from` takes from the module, each of which may be a module too. */
  readonly names: readonly string[];
  readonly line: number;
  /** `guarded` is under `try`, `if` or `with suppress`. `deferred` is in a function, so it runs only if that does. */
  readonly when: 'always' | 'deferred' | 'guarded';
}

export interface PythonScan {
  readonly imports: readonly PythonImport[];
  /** The names that the module binds, with their lines. `*` stands for the names of a star import. */
  readonly definitions: ReadonlyMap<string, number>;
  /** The module's undecorated functions, each with whether it has parameters. */
  readonly functions: ReadonlyMap<string, { readonly hasParameters: boolean }>;
  /** The module's classes that inherit nothing, each with the names of its methods. */
  readonly plainClasses: ReadonlyMap<string, readonly string[]>;
}

/** Where a statement stands. */
interface Scope {
  readonly when: PythonImport['when'];
  /** Whether the names that it binds belong to the module, and not to a function or a class. */
  readonly isModule: boolean;
}

/** The statements whose blocks may never run, or whose errors may be caught. */
const GUARDS = ['IfStatement', 'TryStatement', 'MatchClause'];

/** The nodes that only hold other statements. */
const CONTAINERS = ['Body', 'StatementGroup', 'DecoratedStatement', 'MatchStatement', 'MatchBody', 'WhileStatement'];

/** The expressions that an assignment unpacks into, as in `(a, [b, c]) = value`. */
const UNPACKED = ['TupleExpression', 'ArrayExpression', 'ParenthesizedExpression'];

const scans = new WeakMap<ModelFiles, Map<string, PythonScan>>();

/** Scans a file of an archive. Several checks ask about the same file, so it is parsed only once. */
export function scanFile(files: ModelFiles, path: string): PythonScan {
  const known = scans.get(files) ?? new Map<string, PythonScan>();
  const scan = known.get(path) ?? scanPython(files.readText(path));
  scans.set(files, known.set(path, scan));
  return scan;
}

/** Whether a file exists, and binds at least one of these names. */
export function definesAny(files: ModelFiles, path: string, names: readonly string[]): boolean {
  return files.has(path) && names.some((name) => scanFile(files, path).definitions.has(name));
}

export function scanPython(text: string): PythonScan {
  const source = new PythonSource(text);
  const scanner = new Scanner(source);
  scanner.visitChildren(source.tree.topNode, { when: 'always', isModule: true });
  const { imports, definitions, functions, plainClasses } = scanner;
  return { imports, definitions, functions, plainClasses };
}

/** Walks statements only. It never enters an expression, so a huge literal costs no more than parsing it. */
class Scanner {
  readonly imports: PythonImport[] = [];
  readonly definitions = new Map<string, number>();
  readonly functions = new Map<string, { hasParameters: boolean }>();
  readonly plainClasses = new Map<string, string[]>();

  constructor(private readonly source: PythonSource) {}

  visitChildren(node: SyntaxNode, scope: Scope): void {
    for (const child of childrenOf(node)) this.visit(child, scope);
  }

  private visit(node: SyntaxNode, scope: Scope): void {
    const { name } = node;
    if (name === 'ImportStatement') this.visitImport(node, scope);
    else if (name === 'AssignStatement') this.visitAssignment(node, scope);
    else if (name === 'FunctionDefinition') this.visitFunction(node, scope);
    else if (name === 'ClassDefinition') this.visitClass(node, scope);
    else if (name === 'ForStatement' || name === 'WithStatement') this.visitBindingBlock(node, scope);
    // A function that declares a name global is about to bind it in the module.
    else if (name === 'ScopeStatement' && node.firstChild?.name === 'global')
      this.bind(childrenOf(node), { isModule: true });
    else if (GUARDS.includes(name)) this.visitChildren(node, { ...scope, when: 'guarded' });
    else if (CONTAINERS.includes(name) || node.type.isError) this.visitChildren(node, scope);
  }

  private bind(targets: Iterable<SyntaxNode>, scope: Pick<Scope, 'isModule'>): void {
    if (!scope.isModule) return;
    for (const target of targets) {
      if (target.name === 'VariableName') this.definitions.set(this.source.textOf(target), this.source.lineOf(target));
      else if (UNPACKED.includes(target.name)) this.bind(childrenOf(target), scope);
    }
  }

  private visitImport(node: SyntaxNode, scope: Scope): void {
    const words = [...childrenOf(node)]
      .map((child) => this.source.textOf(child))
      .filter((word) => !/^[()]?$/.test(word));
    const start = words.indexOf('import');
    if (start < 0) return;
    const items = words
      .slice(start + 1)
      .map((word) => (word === 'as' ? ' ' : word))
      .join('')
      .split(',')
      .flatMap((item) => (item ? [item.split(' ')] : []));
    const names = items.map(([name = '']) => name);
    const place = { line: this.source.lineOf(node), when: scope.when };
    if (start > 0) this.imports.push({ module: words.slice(1, start).join(''), names, ...place });
    else for (const module of names) this.imports.push({ module, names: [], ...place });
    // `import a.b` binds `a`.
    if (scope.isModule) for (const item of items) this.definitions.set(item.at(-1)?.split('.')[0] ?? '', place.line);
  }

  /** Everything before the last equals sign is a target. A bare annotation has no such sign, and binds nothing. */
  private visitAssignment(node: SyntaxNode, scope: Scope): void {
    if (!scope.isModule) return;
    const children = [...childrenOf(node)];
    const last = children.findLastIndex(({ name }) => name === 'AssignOp');
    this.bind(children.slice(0, Math.max(last, 0)), scope);
  }

  private visitFunction(node: SyntaxNode, scope: Scope): void {
    const name = node.getChildren('VariableName').slice(0, 1);
    this.bind(name, scope);
    // A decorator may replace the function with one that takes other arguments.
    if (node.parent?.type.isTop) {
      const hasParameters = node.getChild('ParamList')?.getChild('VariableName') !== null;
      this.functions.set(this.source.textOf(name[0]), { hasParameters });
    }
    this.visitChildren(node, { when: scope.when === 'always' ? 'deferred' : scope.when, isModule: false });
  }

  private visitClass(node: SyntaxNode, scope: Scope): void {
    const name = node.getChildren('VariableName').slice(0, 1);
    this.bind(name, scope);
    const bases = this.source.textOf(node.getChild('ArgList'));
    if (scope.isModule && /^(\(\s*(object\s*)?\))?$/.test(bases)) {
      const methods = node.getChild('Body')?.getChildren('FunctionDefinition') ?? [];
      this.plainClasses.set(
        this.source.textOf(name[0]),
        methods.map((method) => this.source.textOf(method.getChild('VariableName'))),
      );
    }
    this.visitChildren(node, { ...scope, isModule: false });
  }

  /** `for NAME in ...` and `with ... as NAME` bind a name for the block and after it. */
  private visitBindingBlock(node: SyntaxNode, scope: Scope): void {
    const children = [...childrenOf(node)];
    const loopEnd = children.findIndex(({ name }) => name === 'in');
    this.bind(
      children.filter((child, index) => index < loopEnd || child.prevSibling?.name === 'as'),
      scope,
    );
    const suppresses = node
      .getChildren('CallExpression')
      .some((call) => /\bsuppress$/.test(this.source.textOf(call.firstChild)));
    this.visitChildren(node, suppresses ? { ...scope, when: 'guarded' } : scope);
  }
}
