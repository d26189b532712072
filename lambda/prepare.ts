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

/** A step may be at most half of the fleet, and synthesis knows only the fleet to come. */
async function checkSteps(now: PreparationProperties, before: PreparationProperties): Promise<void> {
  if (!now.SteppedUpdate || Number(before.MinInstances) >= 2) return;
  const { instances = Number(before.MinInstances ?? 2) } = await endpointState(now.EndpointName);
  if (instances >= 2) return;
  throw new Error(
    `A ${now.SteppedUpdate} update moves at most half of the instances in a step, and ${now.EndpointName} has ${instances} now, so nothing was changed. ` +
      `Deploy once with ${now.MinInstances} instances and no updateStrategy, or UpdateStrategy.blueGreen(), and then with UpdateStrategy.${now.SteppedUpdate}().`,
  );
}

/** A group that the stack owned would be deleted by a rollback, with the evidence, or be in the way of the next try. */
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
