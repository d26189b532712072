import { type ASTNodeUnion, type ExprNode, iterChildNodes, parse, type StmtNode } from 'py-ast';
import { lineAt } from '../base/text';

/** A top-level statement that was left out of the syntax tree. */
export interface SkippedStatement {
  readonly text: string;
  readonly line: number;
}

export interface ParsedModule {
  readonly statements: readonly StmtNode[];
  /** The statements with a syntax error, with syntax that is newer than the parser, or with too many elements. */
  readonly skipped: readonly SkippedStatement[];
}

/**
 * Where source that cannot be parsed whole is split: first before definitions and imports, then before any statement.
 * The second comes last because the lines of a long string can look like statements.
 */
const BOUNDARIES = [
  /^(?<!^@.*\n)(?=@|(?:async def|def|class|import|from) )/m,
  /^(?<!^@.*\n)(?=[\p{L}_@])(?!(?:else|elif|except|finally)\b)/mu,
];

/**
 * How many punctuation marks of one file are parsed. The tree takes up to a kilobyte for each, so a table of weights in
 * the source would take gigabytes. Bytes are the wrong measure, because those of a string cost far less.
 */
const MAX_PUNCTUATION = 200_000;

/**
 * Parses a module into the statements of CPython's `ast`. A top-level statement that cannot be parsed is reduced to the
 * name that it defines, so that the archive is still recognised, and CPython's own message can name any mistake.
 */
export function parseModule(source: string): ParsedModule {
  const skipped: SkippedStatement[] = [];
  let allowance = MAX_PUNCTUATION;

  function parsePiece(text: string, line: number, [boundary, ...finer]: readonly RegExp[]): StmtNode[] {
    const cost = text.replace(/[\w\s]+/g, '').length;
    const statements = cost <= allowance ? tryParse(text) : undefined;
    if (statements) {
      allowance -= cost;
      return startingAt(line, statements);
    }
    if (!boundary) {
      skipped.push({ text, line });
      return outlineOf(text, line);
    }
    let nextLine = line;
    return text.split(boundary).flatMap((piece) => {
      const parsed = parsePiece(piece, nextLine, finer);
      nextLine += lineAt(piece, piece.length) - 1;
      return parsed;
    });
  }

  // CPython reads every kind of line ending as a line feed, and ignores form feeds.
  return { statements: parsePiece(source.replace(/\r\n?/g, '\n').replaceAll('\f', ''), 1, BOUNDARIES), skipped };
}

/** What the first line of a skipped statement shows: the name that it defines, or the import that it is. */
function outlineOf(text: string, line: number): StmtNode[] {
  const found = /^(?:(?:async def|def|class) (\w+)|(\w+) *=|(?:import|from) .{1,200}$)/m.exec(text);
  if (!found) return [];
  const name = found[1] ?? found[2];
  return startingAt(line + lineAt(text, found.index) - 1, tryParse(name ? `${name} = None` : found[0]) ?? []);
}

function startingAt(line: number, statements: StmtNode[]): StmtNode[] {
  if (line > 1) for (const node of nodesOf(statements)) if (node.lineno) node.lineno += line - 1;
  return statements;
}

function tryParse(text: string): StmtNode[] | undefined {
  try {
    return parse(text).body;
  } catch {
    return undefined;
  }
}

/** Every node under these, at any depth. It does not recurse, because a long sum is a very deep tree. */
export function* nodesOf(roots: readonly ASTNodeUnion[]): Generator<ASTNodeUnion> {
  const pending = roots.toReversed();
  for (let node = pending.pop(); node; node = pending.pop()) {
    yield node;
    for (const child of [...iterChildNodes(node)].reverse()) pending.push(child);
  }
}

/** The last name in an expression such as `pb_utils.InferenceRequest`. Undefined for any other kind of expression. */
export function lastNameOf(node: ExprNode): string | undefined {
  return node.nodeType === 'Name' ? node.id : node.nodeType === 'Attribute' ? node.attr : undefined;
}
