// Checks that the copies of an endpoint's components fit on the instances that it may have.
import { type Finding, finding, type Severity } from '../../../core/base/findings';
import { plural, quote, quoteAll } from '../../../core/base/text';
import {
  type Copies,
  DIMENSIONS,
  type Dimension,
  fewestInstancesBy,
  instancesByFirstFit,
  offeredBy,
  type Reservation,
} from '../../../toolchain/preflight/bin-packing';
import type { Capacity } from '../hosting';
import { knownOr } from '../instances/capacity';
import { SAFE_FRACTION } from './component-share';

export interface PlacedComponent {
  readonly id: string;
  readonly reservation: Reservation;
  readonly copies: Capacity;
  /** How many copies an update starts beside the running ones. */
  readonly copiesToUpdate: number;
}

const PROPS: Readonly<Record<Dimension, string>> = { gpus: 'gpus', memoryMib: 'memory', cores: 'cpuCores' };

function amount(dimension: Dimension, value: number): string {
  if (dimension === 'memoryMib') return `${value} MiB of memory`;
  return plural(Number(value.toFixed(2)), dimension === 'gpus' ? 'GPU' : 'core');
}

function misfit(cause: string, fix: string, severity?: Severity): Finding {
  return finding('COMPONENTS_DO_NOT_FIT', {}, cause, fix, severity);
}

/** It reports only the first kind of problem that it finds, since each of the later ones would follow from that. */
export function fitFindings(components: readonly PlacedComponent[], type: string, maxInstances: number): Finding[] {
  const instance = offeredBy(type);
  if (!instance) return [];
  const fleet = new Fit(components, type, instance, knownOr(maxInstances, Number.POSITIVE_INFINITY));
  for (const check of [fleet.tooLarge(), fleet.tooMany(), fleet.tight(), fleet.unableToGrow()]) {
    const findings = [...check];
    if (findings.length > 0) return findings;
  }
  return [];
}

class Fit {
  constructor(
    private readonly components: readonly PlacedComponent[],
    private readonly type: string,
    private readonly instance: Reservation,
    private readonly maxInstances: number,
  ) {}

  *tooLarge(): Generator<Finding> {
    const { type, instance } = this;
    for (const { id, reservation } of this.components)
      for (const each of DIMENSIONS.filter((dimension) => reservation[dimension] > instance[dimension]))
        yield misfit(
          `a copy of ${quote(id)} reserves ${amount(each, reservation[each])}, and ${type} has ${amount(each, instance[each])}`,
          `lower its ${PROPS[each]}, or choose a larger instance type`,
        );
  }

  /** Every component is created with a copy, also one that scales to zero. */
  *tooMany(): Generator<Finding> {
    const { type, instance, maxInstances } = this;
    const copies = this.copies(({ initial }) => initial);
    const dimension = DIMENSIONS.find((each) => fewestInstancesBy(each, copies, instance) > maxInstances);
    if (!dimension) return;
    const total = copies.reduce((sum, { each, count }) => sum + each[dimension] * count, 0);
    const ids = this.components.filter(({ reservation }) => reservation[dimension] > 0).map(({ id }) => id);
    const otherwise = dimension === 'gpus' ? 'put models that are to share a GPU in one archive' : 'reserve less';
    yield misfit(
      `${quoteAll(ids)} start with ${amount(dimension, total)} in all, which does not fit on ${plural(maxInstances, `${type} instance`)} with ${amount(dimension, instance[dimension])} each`,
      `raise maxInstances to ${instancesByFirstFit(copies, instance)}, choose a larger type, or ${otherwise}`,
    );
  }

  *tight(): Generator<Finding> {
    const { type, instance, maxInstances } = this;
    const safe = { ...instance, memoryMib: instance.memoryMib * SAFE_FRACTION, cores: Math.max(instance.cores - 1, 1) };
    const needed = instancesByFirstFit(
      this.copies(({ initial }) => initial),
      safe,
    );
    if (Number.isFinite(needed) && needed <= maxInstances) return;
    yield misfit(
      `SageMaker keeps part of each instance for itself, and may find no room for the first copies, which do not fit in ${amount('memoryMib', safe.memoryMib)} and ${amount('cores', safe.cores)} on each ${type} instance`,
      `reserve less, or ${Number.isFinite(needed) ? `raise maxInstances to ${needed}` : 'choose a larger instance type'}`,
      'warning',
    );
  }

  /** Components are updated one at a time, and need not all be at their maximum at once. */
  *unableToGrow(): Generator<Finding> {
    const { type, instance, maxInstances } = this;
    const neededWith = (changed: PlacedComponent, count: number) =>
      instancesByFirstFit(
        this.copies(({ minimum }, component) => (component === changed ? count : minimum)),
        instance,
      );
    const limit = `maxInstances is ${maxInstances}`;
    for (const component of this.components) {
      const needed = neededWith(component, knownOr(component.copies.maximum, 1));
      if (needed > maxInstances)
        yield misfit(
          `${quote(component.id)} cannot reach its maxCopies, which needs ${plural(needed, `${type} instance`)}, and ${limit}`,
          `raise that to ${needed}, or lower maxCopies`,
          'warning',
        );
    }
    const toUpdate = (each: PlacedComponent) => neededWith(each, knownOr(each.copies.initial, 1) + each.copiesToUpdate);
    const stuck = this.components.filter((each) => toUpdate(each) > maxInstances);
    if (stuck.length > 0)
      yield misfit(
        `an update of ${quoteAll(stuck.map(({ id }) => id))} starts new copies before it stops the old ones, and will find no room for them, since ${limit}`,
        `raise that to ${Math.max(...stuck.map(toUpdate))}; an instance is billed only while it runs`,
        'warning',
      );
  }

  private copies(countOf: (copies: Capacity, component: PlacedComponent) => number): Copies[] {
    return this.components.map((component) => ({
      each: component.reservation,
      count: knownOr(countOf(component.copies, component), 1),
    }));
  }
}
