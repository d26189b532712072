import type { SyntaxNode, Tree } from '@lezer/common';
import { parser } from '@lezer/python';

/** Python source with its syntax tree. The parser recovers from errors, so even broken source has a tree. */
export class PythonSource {
  readonly tree: Tree;
  private readonly text: string;
  private readonly lineStarts = [0];

  constructor(text: string) {
    // CPython also reads every kind of line ending as a line feed.
    this.text = text.replace(/\r\n?/g, '\n');
    this.tree = parser.parse(this.text);
    for (const { index } of this.text.matchAll(/\n/g)) this.lineStarts.push(index + 1);
  }

  /** The source of a node, or an empty string for none. */
  textOf(node: SyntaxNode | null | undefined): string {
    return node ? this.text.slice(node.from, node.to) : '';
  }

  /** The line on which a node begins, counted from 1. */
  lineOf({ from }: SyntaxNode): number {
    let [low, high] = [0, this.lineStarts.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.lineStarts[middle] as number) <= from) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** A node's children in order, without comments. */
export function* childrenOf(node: SyntaxNode): Generator<SyntaxNode> {
  for (let child = node.firstChild; child; child = child.nextSibling) if (child.name !== 'Comment') yield child;
}
