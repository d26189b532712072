import { describe, expect, test } from 'vitest';
import { decideGroup } from '../../runtime/scheduling/grouping';

describe('decideGroup', () => {
  const decide = (sizes: number[], { signatures = '', ms = 1000, workers = 1, ...taker } = {}) =>
    decideGroup(
      sizes.map((size, index) => ({
        signature: signatures[index],
        request: { tensors: [{ bytes: Buffer.alloc(size) }] },
      })),
      { maxBytes: 100, maxMs: 30 },
      { meanBatchMs: 6, meanRequestMs: 1, lastBatchSize: 1, ...taker },
      { ms, workers },
    );

  test('takes what is waiting, within the limits, and always at least one request', () => {
    expect(decide([1, 1, 1])).toEqual({ take: 3 });
    expect(decide([60, 40, 1])).toEqual({ take: 2 });
    expect(decide([500, 1])).toEqual({ take: 1 });
    expect(decide([1, 1, 1, 1], { meanRequestMs: 10 })).toEqual({ take: 3 });
    expect(decide([1, 1], { meanRequestMs: Number.POSITIVE_INFINITY })).toEqual({ take: 1 });
    expect(decide([1, 1, 1], { signatures: 'aba' })).toEqual({ take: 1 });
    expect(decide([1, 1, 1, 1, 1], { workers: 2 })).toEqual({ take: 3 });
  });

  test('waits only right after a larger group', () => {
    expect(decide([1], { lastBatchSize: 8, ms: 0.5 })).toEqual({ waitMs: 1.5 });
    expect(decide([1], { lastBatchSize: 8, ms: 2 })).toEqual({ take: 1 });
    expect(decide([1], { lastBatchSize: 1, ms: 0 })).toEqual({ take: 1 });
  });
});
