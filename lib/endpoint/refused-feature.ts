import { type Finding, finding } from '../../core/base/findings';

/** The finding for a feature that SageMaker does not allow on a kind of endpoint. */
export function refusedFeature(feature: string, where: string, fix: string): Finding {
  return finding('FEATURE_REFUSED', {}, `SageMaker refuses ${feature} on ${where}`, fix);
}
