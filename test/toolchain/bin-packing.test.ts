import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DIMENSIONS, fewestInstances, instancesByFirstFit } from '../../toolchain/preflight/bin-packing';

const INSTANCE = { memoryMib: 8, cores: 4, gpus: 4 };

/** The true minimum, by trying every placement. */
function optimum(copies, free = []): number {
  const [copy, ...rest] = copies;
  if (!copy) return free.length;
  const outcomes = [...free, INSTANCE].flatMap((room, index) => {
    if (DIMENSIONS.some((each) => copy[each] > room[each])) return [];
    const left = Object.fromEntries(DIMENSIONS.map((each) => [each, room[each] - copy[each]]));
    return optimum(rest, free.toSpliced(index, 1, left));
  });
  return Math.min(...outcomes);
}

test('the true number of instances lies between the bound and what first fit uses', () => {
  const each = fc.record({
    memoryMib: fc.integer({ min: 1, max: 9 }),
    cores: fc.constantFrom(0.25, 1, 1.5, 3),
    gpus: fc.integer({ min: 0, max: 3 }),
  });
  const components = fc.array(fc.record({ each, count: fc.integer({ min: 0, max: 2 }) }), { maxLength: 4 });
  const property = fc.property(components, (all) => {
    const best = optimum(all.flatMap(({ each, count }) => new Array(count).fill(each)));
    expect(fewestInstances(all, INSTANCE)).toBeLessThanOrEqual(best);
    expect(instancesByFirstFit(all, INSTANCE)).toBeGreaterThanOrEqual(best);
  });
  fc.assert(property, { seed: 17, numRuns: 300 });
});

test('fractions of a core that add up to an instance fit on one', () => {
  const all = [{ each: { memoryMib: 0.5, cores: 0.4, gpus: 0 }, count: 10 }];
  expect([fewestInstances(all, INSTANCE), instancesByFirstFit(all, INSTANCE)]).toEqual([1, 1]);
});
