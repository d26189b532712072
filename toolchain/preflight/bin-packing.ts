// How many instances the copies of inference components need. SageMaker does not say how it places them, so there is
// a number that no placement can beat, and one that a simple placement reaches.

import { INSTANCE_TYPES, OTHER_ACCELERATOR_FAMILY } from './instance-table';

/** What a copy reserves, or what an instance offers. */
export interface Reservation {
  readonly memoryMib: number;
  readonly cores: number;
  readonly gpus: number;
}

export interface Copies {
  readonly each: Reservation;
  readonly count: number;
}

export const DIMENSIONS = ['gpus', 'memoryMib', 'cores'] as const;

export type Dimension = (typeof DIMENSIONS)[number];

/** Fractions of a core do not add up exactly. */
const SLACK = 1e-9;

/** All of an instance's hardware, or undefined for a type that is unknown, or whose accelerators are not GPUs. */
export function offeredBy(type: string): Reservation | undefined {
  const facts = INSTANCE_TYPES.get(type);
  if (!facts || OTHER_ACCELERATOR_FAMILY.test(type.replace('ml.', ''))) return undefined;
  return { memoryMib: facts.memoryGib * 1024, cores: facts.vcpus, gpus: facts.gpus };
}

/** A lower bound by one dimension. It is infinite if a copy is larger than an instance. */
export function fewestInstancesBy(dimension: Dimension, all: readonly Copies[], instance: Reservation): number {
  const offered = instance[dimension];
  const sized = all.map(({ each, count }) => ({ size: each[dimension], count })).filter((it) => it.size * it.count > 0);
  const byTotal = sized.reduce((sum, { size, count }) => sum + (size * count) / offered, 0);
  // A copy cannot be split, so an instance holds only a whole number of those that are at least of one size.
  const bySize = sized.map(({ size }) => {
    const asLarge = sized.reduce((sum, other) => sum + (other.size >= size ? other.count : 0), 0);
    return asLarge / Math.floor(offered / size + SLACK);
  });
  return Math.max(0, Math.ceil(Math.max(byTotal, ...bySize) - SLACK));
}

export function fewestInstances(all: readonly Copies[], instance: Reservation): number {
  return Math.max(...DIMENSIONS.map((dimension) => fewestInstancesBy(dimension, all, instance)));
}

/** The instances that first-fit decreasing uses. It is infinite if a copy is larger than an instance. */
export function instancesByFirstFit(all: readonly Copies[], instance: Reservation): number {
  if (fewestInstances(all, instance) === Number.POSITIVE_INFINITY) return Number.POSITIVE_INFINITY;
  const bulk = ({ each }: Copies) => Math.max(...DIMENSIONS.map((it) => each[it] && each[it] / instance[it]));
  const free: Record<Dimension, number>[] = [];
  for (const { each, count } of all.toSorted((a, b) => bulk(b) - bulk(a))) {
    for (let [placed, index] = [0, 0]; placed < count; index++) {
      const room = free[index] ?? { ...instance };
      free[index] = room;
      const fitting = DIMENSIONS.map((it) => (each[it] > 0 ? Math.floor(room[it] / each[it] + SLACK) : count));
      const taken = Math.min(count - placed, ...fitting);
      for (const dimension of DIMENSIONS) room[dimension] -= taken * each[dimension];
      placed += taken;
    }
  }
  return free.length;
}
