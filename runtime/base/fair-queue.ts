/** A queue whose owners take turns, so that one owner's backlog delays another by one item at most. */
export class FairQueue<T> {
  /** The owners stand in the order of their next turn. */
  private readonly lines = new Map<unknown, T[]>();

  add(owner: unknown, item: T): void {
    if (!this.lines.get(owner)?.push(item)) this.lines.set(owner, [item]);
  }

  has(owner: unknown): boolean {
    return this.lines.has(owner);
  }

  /** Takes the oldest item of the first owner whose oldest item is accepted, and sends that owner to the back. */
  take(accepts: (item: T) => boolean = () => true): T | undefined {
    for (const [owner, line] of this.lines) {
      if (!accepts(line[0] as T)) continue;
      this.lines.delete(owner);
      if (line.length > 1) this.lines.set(owner, line);
      return line.shift();
    }
    return undefined;
  }

  /** Takes an item out before its turn, and returns whether it was still waiting. */
  remove(owner: unknown, item: T): boolean {
    const line = this.lines.get(owner) ?? [];
    const index = line.indexOf(item);
    if (index >= 0) line.splice(index, 1);
    if (line.length === 0) this.lines.delete(owner);
    return index >= 0;
  }
}
