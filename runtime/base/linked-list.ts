/** An item's place in a line. */
export interface Place {
  /** Does nothing the second time. */
  leave(): void;
}

class Link<T> implements Place {
  before: Link<T> = this;
  after: Link<T> = this;

  constructor(
    private readonly line: { size: number },
    readonly item: T,
  ) {}

  leave(): void {
    if (this.after === this) return;
    this.before.after = this.after;
    this.after.before = this.before;
    this.before = this.after = this;
    this.line.size--;
  }
}

/**
 * Items in the order that they joined, of which any can leave. A Set does the same, but one that every request passes
 * through keeps them all alive until a full garbage collection: each table that it outgrows points to the next.
 */
export class Line<T> {
  size = 0;
  private readonly ends = new Link<T>(this, undefined as T);

  join(item: T): Place {
    const link = new Link(this, item);
    link.before = this.ends.before;
    link.after = this.ends;
    link.before.after = this.ends.before = link;
    this.size++;
    return link;
  }

  /** Adds the first items to `found`, until that has `most`. */
  list(most = this.size, found: T[] = []): T[] {
    for (let link = this.ends.after; link !== this.ends && found.length < most; link = link.after)
      found.push(link.item);
    return found;
  }
}
