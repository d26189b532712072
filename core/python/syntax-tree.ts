import { type ASTNodeUnion, type ExprNode, iterChildNodes, parse, type StmtNode } from 'py-ast';
import { lineAt } from '../base/text';

/** The start of a line at which a new top-level definition or import must begin. */
const BEFORE_DEFINITION = /^(?=(?:async def|def|class|import|from) )/m;

/**
 * Parses a module into the statements of CPython's `ast`. Source with a syntax error is parsed one top-level
 * definition at a time, so that the archive is still recognised, and CPython's own message can name the mistake.
 */
export function parseStatements(source: string): StmtNode[] {
  // CPython reads every kind of line ending as a line feed, and ignores form feeds.
  const text = source.replace(/\r\n?/g, '\n').replaceAll('\f', '');
  return tryParse(text) ?? parsePieces(text);
}

function parsePieces(text: string): StmtNode[] {
  let linesBefore = 0;
  return text.split(BEFORE_DEFINITION).flatMap((piece) => {
    const [, defined] = /^(?:async def|def|class) (\w+)/.exec(piece) ?? [];
    const firstLine = defined ? `${defined} = None` : piece.slice(0, piece.indexOf('\n'));
    const statements = tryParse(piece) ?? tryParse(firstLine) ?? [];
    for (const node of nodesOf(statements)) if (node.lineno) node.lineno += linesBefore;
    linesBefore += lineAt(piece, piece.length) - 1;
    return statements;
  });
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
