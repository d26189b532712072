// SageMaker refuses to update an endpoint to the config that it has, and a new config replaces the fleet. So the
// config's logical id must change when the endpoint's own properties do, and at no other time.
import { createHash } from 'node:crypto';
import { Aspects, Resource, Stack } from 'aws-cdk-lib';
import type { CfnAlarm, IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpoint, CfnEndpointConfig } from 'aws-cdk-lib/aws-sagemaker';

/** Puts a hash of the endpoint's settings in the config's logical id. `userAlarms` are the user's rollback alarms. */
export function renewConfigWith(config: CfnEndpointConfig, endpoint: CfnEndpoint, userAlarms: readonly IAlarm[]): void {
  const stack = Stack.of(config);
  const defaultId = stack.getLogicalId(config);
  let currentId = defaultId;
  const stamp = () => {
    const settings = settingsOf(endpoint, userAlarms);
    if (!settings || stack.resolve(config.logicalId) !== currentId) return;
    const hash = createHash('sha256')
      .update(JSON.stringify([config.node.addr, stack.resolve(settings)]))
      .digest('hex')
      .slice(0, 8);
    const id = defaultId.slice(0, -hash.length) + hash.toUpperCase();
    if (id !== currentId) config.overrideLogicalId(id);
    currentId = id;
  };
  // A strategy may hold lazy values, which must not be resolved before synthesis.
  if (!endpoint.deploymentConfig) stamp();
  // The aspect catches later changes to an alarm or to the L1 endpoint. A logical id that the user has set is left
  // alone.
  Aspects.of(config).add({ visit: stamp });
}

/**
 * The result for an endpoint with autoscaling and no strategy must not change: deployed configs have its hash in their
 * ids.
 */
function settingsOf(endpoint: CfnEndpoint, userAlarms: readonly IAlarm[]): unknown[] | undefined {
  const { deploymentConfig, retainAllVariantProperties = false, excludeRetainedVariantProperties: excluded } = endpoint;
  if (!deploymentConfig && !retainAllVariantProperties) return undefined;
  return [
    retainAllVariantProperties,
    deploymentConfig ?? { autoRollbackConfiguration: [] },
    ...(Array.isArray(excluded) ? excluded.slice(1) : []),
    // The template has only a reference to an alarm, whose value changes with the alarm's own name.
    ...userAlarms.flatMap(({ node }) => (node.defaultChild as CfnAlarm | undefined)?.alarmName ?? []),
    // An alarm in another stack turns into an import only after aspects have run, so its stack's path stands in for
    // that.
    ...userAlarms
      .filter((alarm) => Resource.isOwnedResource(alarm) && Stack.of(alarm) !== Stack.of(endpoint))
      .map((alarm) => Stack.of(alarm).node.path),
  ];
}
