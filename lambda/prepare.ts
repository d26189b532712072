// What must be done, or refused, before the endpoint changes.
import {
  CreateLogGroupCommand,
  DeleteRetentionPolicyCommand,
  PutRetentionPolicyCommand,
  ResourceAlreadyExistsException,
} from '@aws-sdk/client-cloudwatch-logs';
import { logGroupOf } from '../core/base/platform';
import type { PreparationProperties } from '../toolchain/deployment/smoke-plan';
import { logsClient } from '../toolchain/diagnosis/endpoint-logs';
import { endpointState } from './endpoint-state';

export async function prepare(now: PreparationProperties, before?: PreparationProperties): Promise<void> {
  if (before?.EndpointName === now.EndpointName) {
    checkInstanceType(now, before);
    await checkSteps(now, before);
  }
  await keepLogs(now);
}

function checkInstanceType(now: PreparationProperties, before: PreparationProperties): void {
  if (before.IsScaled !== 'true' || before.InstanceType === now.InstanceType) return;
  throw new Error(
    `SageMaker cannot change ${now.EndpointName} from ${before.InstanceType} to ${now.InstanceType} while it is scaled, so nothing was changed. ` +
      `Deploy once with ${before.InstanceType} and no autoScaling, and then with ${now.InstanceType} and autoScaling. ` +
      'Or give it a new endpointName too, which replaces it in one deploy.',
  );
}

/**
 * A step may be at most half of the fleet, and synthesis knows the size of the new fleet but not that of the running
 * one.
 */
async function checkSteps(now: PreparationProperties, before: PreparationProperties): Promise<void> {
  if (!now.SteppedUpdate || Number(before.MinInstances) >= 2) return;
  const { instances = Number(before.MinInstances ?? 2) } = await endpointState(now.EndpointName);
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
async function keepLogs({ EndpointName, LogRetentionDays }: PreparationProperties): Promise<void> {
  const [client, logGroupName] = [logsClient(), logGroupOf(EndpointName)];
  try {
    await client.send(new CreateLogGroupCommand({ logGroupName })).catch((error: unknown) => {
      if (!(error instanceof ResourceAlreadyExistsException)) throw error;
    });
    if (LogRetentionDays === undefined) await client.send(new DeleteRetentionPolicyCommand({ logGroupName }));
    else await client.send(new PutRetentionPolicyCommand({ logGroupName, retentionInDays: Number(LogRetentionDays) }));
  } finally {
    client.destroy();
  }
}
