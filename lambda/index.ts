// The deploy function of one endpoint, variant or inference component: its custom resources, and the canary.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type ComponentPreparationProperties,
  type DeployVariables,
  type NetworkProperties,
  PLAN_FILE,
  type PreparationProperties,
  RESOURCE_TYPES,
  type SmokeTestProperties,
} from '../toolchain/deployment/smoke-plan';
import { type ResourceEvent, runOnChange, runOnDelete } from './custom-resource';
import { idOfNetwork, waitForInterfaces } from './network-interfaces';
import { prepare, prepareComponent } from './prepare';
import { type SmokeRun, smokeTest } from './smoke-test';

/**
 * The time that is kept back for reading the logs and responding to CloudFormation, which would otherwise keep waiting.
 */
const RESERVE_MS = 60_000;

interface Context {
  getRemainingTimeInMillis(): number;
}

export async function handler(
  event: ResourceEvent | { readonly ResourceType?: undefined },
  context: Context,
): Promise<void> {
  const remaining = context.getRemainingTimeInMillis();
  const deadline = Date.now() + remaining - Math.min(RESERVE_MS, remaining / 2);
  const variables = process.env as NodeJS.ProcessEnv & DeployVariables;
  const test = (rolledOut?: SmokeRun['rolledOut']) =>
    smokeTest({
      plan: JSON.parse(readFileSync(join(__dirname, PLAN_FILE), 'utf8')),
      variables,
      deadline,
      rolledOut,
    });
  // An event with no resource type is the canary's. Its failure fails the invocation, and an alarm watches for that.
  if (event.ResourceType === undefined) return test();

  const { ResourceProperties: now, OldResourceProperties: before } = event;
  if (event.ResourceType === RESOURCE_TYPES.network) {
    const network = now as NetworkProperties;
    return runOnDelete(event, idOfNetwork(network), () => waitForInterfaces(network, variables, deadline));
  }
  if (event.ResourceType === RESOURCE_TYPES.preparation && 'ComponentName' in now)
    return runOnChange(event, () =>
      prepareComponent(now as ComponentPreparationProperties, before as ComponentPreparationProperties),
    );
  if (event.ResourceType === RESOURCE_TYPES.preparation)
    return runOnChange(event, () => prepare(now as PreparationProperties, before as PreparationProperties));
  const [wanted, earlier] = ([now, before] as (SmokeTestProperties | undefined)[]).map(
    (properties) => properties?.Model ?? properties?.Config,
  );
  return runOnChange(event, () => test(wanted === earlier ? undefined : wanted));
}
