// What must be done, or refused, before the endpoint changes.
import {
  CreateLogGroupCommand,
  DeleteRetentionPolicyCommand,
  PutRetentionPolicyCommand,
  ResourceAlreadyExistsException,
} from '@aws-sdk/client-cloudwatch-logs';
import { logsClient } from '../core/diagnosis/endpoint-logs';
import { logGroupOf } from '../core/platform';
import type { PreparationProperties } from '../core/smoke-plan';

export async function prepare(now: PreparationProperties, before?: PreparationProperties): Promise<void> {
  if (
    before?.IsScaled === 'true' &&
    before.EndpointName === now.EndpointName &&
    before.InstanceType !== now.InstanceType
  ) {
    throw new Error(
      `SageMaker cannot change ${now.EndpointName} from ${before.InstanceType} to ${now.InstanceType} while it is scaled, so nothing was changed. ` +
        `Deploy once with ${before.InstanceType} and no autoScaling, and then with ${now.InstanceType} and autoScaling. ` +
        'Or give it a new endpointName too, which replaces it in one deploy.',
    );
  }
  await keepLogs(now);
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
