/**
 * Gives each item a small number, which is used again once the item has been removed. It stands in for a Map that every
 * request enters and leaves, for the reason that `LinkedList` gives.
 */
export class Numbered<T> {
  private readonly items: (T | undefined)[] = [];
  private readonly free: number[] = [];

  add(item: T): number {
    const number = this.free.pop() ?? this.items.length;
    this.items[number] = item;
    return number;
  }

  get(number: number): T | undefined {
    return this.items[number];
  }

  remove(number: number): T | undefined {
    const item = this.items[number];
    this.items[number] = undefined;
    if (item !== undefined) this.free.push(number);
    return item;
  }

  removeAll(): T[] {
    return this.items.flatMap((_item, number) => this.remove(number) ?? []);
  }
}
