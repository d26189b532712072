// SageMaker refuses to update an endpoint to the config that it has, and a new config replaces the fleet. So the
// config's logical id must change when the endpoint's own properties do, and at no other time.
import { createHash } from 'node:crypto';
import { Aspects, Resource, Stack } from 'aws-cdk-lib';
import type { CfnAlarm, IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';

/** `userAlarms` are those of the user's that roll an update back. */
export function renewConfigWith(config: CfnEndpointConfig, endpoint: CfnEndpoint, userAlarms: readonly IAlarm[]): void {
  const stack = Stack.of(config);
  const usual = stack.getLogicalId(config);
  let ours = usual;
  const stamp = () => {
    const settings = settingsOf(endpoint, userAlarms);
    if (!settings || stack.resolve(config.logicalId) !== ours) return;
    const hash = createHash('sha256')
      .update(JSON.stringify([config.node.addr, stack.resolve(settings)]))
      .digest('hex')
      .slice(0, 8);
    const id = usual.slice(0, -hash.length) + hash.toUpperCase();
    if (id !== ours) config.overrideLogicalId(id);
    ours = id;
  };
  // A strategy may hold lazy values, which must not be resolved before synthesis.
  if (!endpoint.deploymentConfig) stamp();
  // By then the user may also have changed an alarm or the endpoint's L1. An id of their own stays.
  Aspects.of(config).add({ visit: stamp });
}

/** For an endpoint that only scales, this must stay as it is: deployed configs have its hash in their ids. */
function settingsOf(endpoint: CfnEndpoint, userAlarms: readonly IAlarm[]): unknown[] | undefined {
  const { deploymentConfig, retainAllVariantProperties = false, excludeRetainedVariantProperties: excluded } = endpoint;
  if (!deploymentConfig && !retainAllVariantProperties) return undefined;
  return [
    retainAllVariantProperties,
    deploymentConfig ?? { autoRollbackConfiguration: [] },
    ...(Array.isArray(excluded) ? excluded.slice(1) : []),
    // The template has only a reference to an alarm, whose value changes with the alarm's own name.
    ...userAlarms.flatMap(({ node }) => (node.defaultChild as CfnAlarm | undefined)?.alarmName ?? []),
    // One from another stack becomes an import of that stack's, after this has run.
    ...userAlarms
      .filter((alarm) => Resource.isOwnedResource(alarm) && Stack.of(alarm) !== Stack.of(endpoint))
      .map((alarm) => Stack.of(alarm).node.path),
  ];
}
