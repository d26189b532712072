import { type Finding, finding } from '../../../core/base/findings';
import { plural } from '../../../core/base/text';
import type { Machine } from '../../common/machine';
import type { Capacity } from '../hosting';
import { knownOr } from './capacity';

/** Says that GPUs which never scale to zero are billed while idle. It names no price, since those vary by region and date. */
export function idleCostFindings(
  { hasGpu, name }: Machine,
  { minimum, scalesToZero }: Pick<Capacity, 'minimum' | 'scalesToZero'>,
  howToStop: string,
): Finding[] {
  if (!hasGpu || scalesToZero) return [];
  const count = knownOr(minimum, 1);
  const cause = `${plural(count, `${name} instance`)} will cost money while idle: each is billed for about 730 hours a month`;
  const fix = `npx smserve cost gives the price. ${howToStop}. monitoring.maxIdleTime gives an alarm`;
  return [finding('IDLE_COST', {}, cause, fix)];
}
