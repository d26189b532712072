// What must be done, or refused, before an endpoint or an inference component changes.
import {
  CreateLogGroupCommand,
  DeleteRetentionPolicyCommand,
  PutRetentionPolicyCommand,
  ResourceAlreadyExistsException,
} from '@aws-sdk/client-cloudwatch-logs';
import { componentLogGroupOf, logGroupOf } from '../core/base/platform';
import type { ComponentPreparationProperties, PreparationProperties } from '../toolchain/deployment/smoke-plan';
import { logsClient } from '../toolchain/diagnosis/endpoint-logs';
import { endpointState } from './endpoint-state';
import { checkVariantChanges } from './variant-changes';

export async function prepare(now: PreparationProperties, before?: PreparationProperties): Promise<void> {
  if (before?.EndpointName === now.EndpointName) {
    checkVariantChanges(now, before);
    await checkSteps(now, before);
  }
  await keepLogs(logGroupOf(now.EndpointName), now.LogRetentionDays);
}

export async function prepareComponent(
  now: ComponentPreparationProperties,
  before?: ComponentPreparationProperties,
): Promise<void> {
  const { ComponentName, EndpointName } = now;
  const isMoved = before && (before.ComponentName !== ComponentName || before.EndpointName !== EndpointName);
  // A name that comes from a parameter changes while the template, and so the logical id, stays the same.
  if (isMoved && before.Identity === now.Identity)
    throw new Error(
      `SageMaker can neither rename nor move ${before.ComponentName}. Give addComponent a new id too, so that the component is replaced.`,
    );
  // CloudFormation creates the component's replacement before it deletes the component.
  if (isMoved && before.ComponentName === ComponentName)
    throw new Error(
      `SageMaker cannot move ${ComponentName} from ${before.EndpointName} to ${EndpointName}, and no two components may have one name. ` +
        'Give it a new componentName too, or leave componentName out.',
    );
  await keepLogs(componentLogGroupOf(ComponentName), now.LogRetentionDays);
}

/**
 * A step may be at most half of the fleet, and synthesis knows the size of the new fleet but not that of the running
 * one.
 */
async function checkSteps(now: PreparationProperties, before: PreparationProperties): Promise<void> {
  if (!now.SteppedUpdate || Number(before.MinInstances) >= 2) return;
  const { count: instances = Number(before.MinInstances ?? 2) } = await endpointState(now.EndpointName);
  if (instances >= 2) return;
  throw new Error(
    `A ${now.SteppedUpdate} update moves at most half of the instances in a step, and ${now.EndpointName} has ${instances} now, so nothing was changed. ` +
      `Deploy once with ${now.MinInstances} instances and no updateStrategy, or UpdateStrategy.blueGreen(), and then with UpdateStrategy.${now.SteppedUpdate}().`,
  );
}

/**
 * Creates the log group outside the stack. A rollback would delete one that the stack owned, along with the logs that
 * explain the failure, and a retained one would make the next attempt fail because it already exists.
 */
async function keepLogs(logGroupName: string, days: string | undefined): Promise<void> {
  const client = logsClient();
  try {
    await client.send(new CreateLogGroupCommand({ logGroupName })).catch((error: unknown) => {
      if (!(error instanceof ResourceAlreadyExistsException)) throw error;
    });
    if (days === undefined) await client.send(new DeleteRetentionPolicyCommand({ logGroupName }));
    else await client.send(new PutRetentionPolicyCommand({ logGroupName, retentionInDays: Number(days) }));
  } finally {
    client.destroy();
  }
}
