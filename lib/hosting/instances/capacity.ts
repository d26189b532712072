import { Token } from 'aws-cdk-lib';
import { wholeWithin } from '../../common/ranges';
import type { Capacity } from '../hosting';
import type { AutoScalingOptions } from './auto-scaling-options';

/** The capacity that the props ask for. It throws for numbers that contradict each other. */
export function capacityOf(instanceCount: number | undefined, scaling: AutoScalingOptions | undefined): Capacity {
  wholeWithin('instanceCount', instanceCount, 1);
  if (!scaling) {
    const count = instanceCount ?? 1;
    return { initial: count, minimum: count, maximum: count, isAutoScaled: false, scalesToZero: false };
  }
  const { minInstances: minimum = 1, maxInstances: maximum } = scaling;
  wholeWithin('autoScaling.minInstances', minimum, 0);
  wholeWithin('autoScaling.maxInstances', maximum ?? Number.NaN, Math.max(knownOr(minimum, 1), 1));
  wholeWithin('instanceCount', instanceCount, knownOr(minimum, 1), knownOr(maximum, Number.POSITIVE_INFINITY));
  return { initial: instanceCount ?? minimum, minimum, maximum, isAutoScaled: true, scalesToZero: false };
}

/** The number itself, or the fallback if it is a token. */
export function knownOr(count: number, fallback: number): number {
  return Token.isUnresolved(count) ? fallback : count;
}
