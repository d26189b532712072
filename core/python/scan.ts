import { PYTHON_TOKEN } from '../archive/scan';

export interface PythonImport {
  /** Dotted, and led by a dot for each level of a relative import. */
  readonly module: string;
  /** What `from` takes from it, each of which may be a module too. */
  readonly names: readonly string[];
  readonly line: number;
  /** `guarded` is under `try`, `if` or `with suppress`; `deferred` is in a function, so it runs only if that does. */
  readonly when: 'always' | 'deferred' | 'guarded';
}

export interface PythonScan {
  readonly imports: readonly PythonImport[];
  /** The names that the module binds, with their lines. `*` stands for those of a star import. */
  readonly definitions: ReadonlyMap<string, number>;
}

interface Statement {
  readonly words: string[];
  readonly line: number;
  /** The keywords of the blocks around it, outermost first. */
  readonly blocks: readonly string[];
}

const BLOCK_KEYWORD = /^(if|elif|else|try|except|finally|with|for|while|def|class|match|case)$/;
const GUARDS = ['if', 'elif', 'else', 'try', 'except', 'suppress', 'case'];

/** Finds what Python source imports and defines, without running it. */
export function scanPython(source: string): PythonScan {
  const imports: PythonImport[] = [];
  const definitions = new Map<string, number>();
  for (const { words, line, blocks } of statementsOf(source)) {
    const [first = '', second = ''] = words;
    const bound =
      first === 'def' || first === 'class'
        ? [second]
        : second === '=' || (second === ':' && words.includes('='))
          ? [first]
          : [];
    const when = blocks.some((block) => GUARDS.includes(block))
      ? 'guarded'
      : blocks.includes('def')
        ? 'deferred'
        : 'always';
    const start = words.indexOf('import');
    if (first === 'import' || (first === 'from' && start > 0)) {
      const items = words
        .slice(start + 1)
        .join(' ')
        .replace(/[()]/g, '')
        .split(',');
      const pairs = items.filter((item) => item.trim()).map((item) => item.trim().split(' as '));
      const names = pairs.map(([name = '']) => name);
      if (first === 'from') imports.push({ module: words.slice(1, start).join(''), names, line, when });
      else imports.push(...names.map((module) => ({ module, names: [], line, when }) as const));
      bound.push(...pairs.map((pair) => pair.at(-1) ?? ''));
    }
    if (!blocks.includes('def') && !blocks.includes('class')) for (const name of bound) definitions.set(name, line);
  }
  return { imports, definitions };
}

function* statementsOf(source: string): Generator<Statement> {
  const open: { indent: number; keyword: string }[] = [];
  for (const { tokens, indent, line } of logicalLines(source)) {
    while ((open.at(-1)?.indent ?? -1) >= indent) open.pop();
    let words: string[] = [];
    for (const { text, depth } of [...tokens, { text: ';', depth: 0 }]) {
      const opensBlock = text === ':' && depth === 0 && BLOCK_KEYWORD.test(words[0] ?? '');
      if (text !== ';' && !opensBlock) {
        if (text !== 'async') words.push(text);
        continue;
      }
      if (words.length > 0) yield { words, line, blocks: open.map(({ keyword }) => keyword) };
      if (opensBlock)
        open.push({ indent, keyword: words.some((word) => /\bsuppress$/.test(word)) ? 'suppress' : (words[0] ?? '') });
      words = [];
    }
  }
}

interface LogicalLine {
  readonly tokens: { text: string; depth: number }[];
  readonly indent: number;
  readonly line: number;
}

/** Lines as Python joins them: inside brackets, and after a backslash. A string stands as a lone quote. */
function* logicalLines(source: string): Generator<LogicalLine> {
  let current: LogicalLine | undefined;
  let [line, lineStart, depth] = [1, 0, 0];
  const pattern = new RegExp(String.raw`\\\n|\n|${PYTHON_TOKEN}`, 'g');
  for (const { 0: whole, 2: quoted, 3: code, index } of source.replace(/\r\n?/g, '\n').matchAll(pattern)) {
    if (whole === '\n' && depth === 0 && current) {
      yield current;
      current = undefined;
    } else if (quoted || code) {
      current ??= { tokens: [], indent: index - lineStart, line };
      if (code && ')]}'.includes(code)) depth = Math.max(depth - 1, 0);
      current.tokens.push({ text: code ?? '"', depth });
      if (code && '([{'.includes(code)) depth++;
    }
    if (whole.includes('\n')) [line, lineStart] = [line + whole.split('\n').length - 1, index + whole.length];
  }
  if (current) yield current;
}
