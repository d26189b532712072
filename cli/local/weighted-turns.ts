/**
 * Chooses among items in proportion to their weights. SageMaker does so at random. This takes turns, so that a few
 * requests already show the proportions, and a test gets the same result each time.
 */
export class WeightedTurns<T> {
  private readonly entries: { readonly item: T; readonly weight: number; credit: number }[];
  private readonly total: number;

  constructor(weighted: readonly (readonly [item: T, weight: number])[]) {
    this.entries = weighted.map(([item, weight]) => ({ item, weight, credit: 0 }));
    this.total = weighted.reduce((sum, [, weight]) => sum + weight, 0);
  }

  next(): T {
    for (const entry of this.entries) entry.credit += entry.weight;
    const chosen = this.entries.reduce((most, entry) => (entry.credit > most.credit ? entry : most));
    chosen.credit -= this.total;
    return chosen.item;
  }
}
