/** A handle with which an item's owner can take it out of a list in constant time. */
export interface ListEntry {
  /** Removes the item. Calling this again does nothing. */
  remove(): void;
}

class ListNode<T> implements ListEntry {
  previous: ListNode<T> = this;
  next: ListNode<T> = this;

  constructor(
    private readonly list: { size: number },
    readonly item: T,
  ) {}

  remove(): void {
    if (this.next === this) return;
    this.previous.next = this.next;
    this.next.previous = this.previous;
    this.previous = this.next = this;
    this.list.size--;
  }
}

/**
 * A doubly linked list, for collections that every request enters and leaves. A Set has the same operations, but under
 * that churn it keeps removed items alive until a full garbage collection: each table it outgrows points to the next.
 */
export class LinkedList<T> {
  size = 0;
  private readonly sentinel = new ListNode<T>(this, undefined as T);

  append(item: T): ListEntry {
    const node = new ListNode(this, item);
    node.previous = this.sentinel.previous;
    node.next = this.sentinel;
    node.previous.next = this.sentinel.previous = node;
    this.size++;
    return node;
  }

  /** Copies items, oldest first, to the end of `target` until that is `maxLength` long, and returns it. */
  toArray(maxLength = this.size, target: T[] = []): T[] {
    for (let node = this.sentinel.next; node !== this.sentinel && target.length < maxLength; node = node.next)
      target.push(node.item);
    return target;
  }
}
