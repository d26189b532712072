// The deploy function of one endpoint: two custom resources, and the canary.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type DeployVariables, PLAN_FILE, type PreparationProperties, RESOURCE_TYPES } from '../core/smoke-plan';
import { answerCloudFormation, type ResourceEvent } from './custom-resource';
import { prepare } from './prepare';
import { smokeTest } from './smoke-test';

/** Left for reading the logs and answering CloudFormation, which would otherwise wait on. */
const RESERVE_MS = 60_000;

interface Context {
  getRemainingTimeInMillis(): number;
}

export async function handler(
  event: ResourceEvent | { readonly ResourceType?: undefined },
  context: Context,
): Promise<void> {
  const test = () => {
    const remaining = context.getRemainingTimeInMillis();
    return smokeTest({
      plan: JSON.parse(readFileSync(join(__dirname, PLAN_FILE), 'utf8')),
      variables: process.env as NodeJS.ProcessEnv & DeployVariables,
      deadline: Date.now() + remaining - Math.min(RESERVE_MS, remaining / 2),
    });
  };
  // A canary's failure is the function's own, which an alarm watches.
  if (event.ResourceType === undefined) return test();
  await answerCloudFormation(event, () =>
    event.ResourceType === RESOURCE_TYPES.smokeTest
      ? test()
      : prepare(
          event.ResourceProperties as PreparationProperties,
          event.OldResourceProperties as PreparationProperties,
        ),
  );
}
