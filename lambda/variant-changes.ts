// Finds the changes to an endpoint's variants that SageMaker would refuse, or accept and then ignore. CloudFormation
// removes autoscaling only after an update, so it cannot make room for one in the same deploy.
import {
  type ComponentRoom,
  type PreparationProperties,
  SERVERLESS_HARDWARE,
  type VariantFacts,
} from '../toolchain/deployment/smoke-plan';

const UNCHANGED = 'so nothing was changed';

/** Throws with the way round. Both sets of properties are of the same endpoint. */
export function checkVariantChanges(now: PreparationProperties, before: PreparationProperties): void {
  const { EndpointName } = now;
  checkHosting(now, before);
  const [current, earlier] = [variantsOf(now), variantsOf(before)];
  for (const old of earlier) {
    const subject = old.Name ? `the variant ${old.Name} of ${EndpointName}` : EndpointName;
    const next = current.find(({ Name }) => Name === old.Name);
    if (old.IsScaled === 'true') checkScaled(subject, next, old);
    else if (next && current.some(({ IsScaled }) => IsScaled === 'true')) checkFixed(subject, next, old);
  }
  const namesOf = (variants: readonly VariantFacts[]) => String(variants.map(({ Name }) => Name).sort());
  // A rollback would bring the old strategy back along with the old variants, and fail in the same way.
  const isGuarded = now.HasGuardrails ?? before.HasGuardrails ?? before.SteppedUpdate;
  if (isGuarded && namesOf(current) !== namesOf(earlier))
    throw new Error(
      `An updateStrategy needs the same variants before and after, and this update of ${EndpointName} adds or removes one, ${UNCHANGED}. ` +
        'Deploy once with only the updateStrategy removed, then with this change, and then with the strategy again.',
    );
}

function checkHosting(now: PreparationProperties, before: PreparationProperties): void {
  const { EndpointName } = now;
  const replace = 'Give it a new endpointName, which replaces it.';
  if (now.InstanceType === SERVERLESS_HARDWARE && before.InstanceType !== SERVERLESS_HARDWARE)
    throw new Error(
      `SageMaker cannot turn ${EndpointName}, which has instances, into a serverless endpoint, ${UNCHANGED}. ${replace}`,
    );
  if (!now.Components !== !before.Components)
    throw new Error(
      `${EndpointName} cannot change between a model of its own and inference components, because it would have neither or both on the way, ${UNCHANGED}. ${replace}`,
    );
  if (!now.Components || !before.Components) return;
  // The endpoint changes before its components, so the new instances must hold the copies as they are now.
  const [{ offered }, { reserved }]: [ComponentRoom, ComponentRoom] = [
    JSON.parse(now.Components),
    JSON.parse(before.Components),
  ];
  const short = Object.entries(offered).find(([dimension, amount]) => (reserved[dimension] ?? 0) > amount);
  if (short)
    throw new Error(
      `A component of ${EndpointName} now reserves more ${short[0] === 'memoryMib' ? 'memory' : short[0]} than ${now.InstanceType} has, ${UNCHANGED}. ` +
        `Deploy once on ${before.InstanceType} with a memory, cpuCores and gpus that fit the new type, or give a new endpointName.`,
    );
}

/** The endpoint's own variant has no name here, since it can neither be renamed nor removed. */
function variantsOf(properties: PreparationProperties): VariantFacts[] {
  return [{ ...properties, Name: '' }, ...(properties.AddedVariants ?? [])];
}

function checkScaled(subject: string, next: VariantFacts | undefined, old: VariantFacts): void {
  if (!next)
    throw new Error(
      `SageMaker cannot remove ${subject} while it is scaled, ${UNCHANGED}. Deploy once with that variant and no autoScaling on it, and then remove it.`,
    );
  if (next.InstanceType === old.InstanceType) return;
  throw new Error(
    `SageMaker cannot change ${subject} from ${old.InstanceType} to ${next.InstanceType} while it is scaled, ${UNCHANGED}. ` +
      `Deploy once with ${old.InstanceType} and no autoScaling, and then with ${next.InstanceType} and autoScaling. ` +
      'Or give it a new endpointName too, which replaces it in one deploy.',
  );
}

/** An update keeps the instance counts of all variants or of none, and one that is scaled needs them kept. */
function checkFixed(subject: string, next: VariantFacts, old: VariantFacts): void {
  if (next.IsScaled === 'true' || old.MinInstances === undefined || next.MinInstances === old.MinInstances) return;
  throw new Error(
    `SageMaker would keep ${subject} at ${old.MinInstances} instances and not ${next.MinInstances}, because another variant is scaled, ${UNCHANGED}. ` +
      `Give it autoScaling with minInstances: ${next.MinInstances} in place of instanceCount.`,
  );
}
