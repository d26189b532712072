import { setTimeout as sleep } from 'node:timers/promises';
import { DescribeEndpointCommand, SageMakerClient } from '@aws-sdk/client-sagemaker';
import { messageOf } from '../core/base/errors';
import { ATTEMPTS_WHILE_DENIED, isDenial, pauseMs } from './retries';

export interface EndpointState {
  readonly config?: string;
  readonly instances?: number;
  readonly failure?: string;
}

/**
 * Describes the endpoint. If that fails, the result is empty, because the failure says nothing about the endpoint's
 * health.
 */
export async function endpointState(EndpointName: string): Promise<EndpointState> {
  const client = new SageMakerClient({ maxAttempts: 5 });
  try {
    for (let round = 1; ; round++) {
      try {
        const described = await client.send(new DescribeEndpointCommand({ EndpointName }));
        const { EndpointConfigName: config, FailureReason: failure, ProductionVariants: [variant] = [] } = described;
        return { config, failure, instances: variant?.CurrentInstanceCount };
      } catch (error) {
        if (!isDenial(error) || round === ATTEMPTS_WHILE_DENIED) throw error;
        await sleep(pauseMs(round));
      }
    }
  } catch (error) {
    console.warn(`${EndpointName} cannot be described, so its config and instances go unchecked: ${messageOf(error)}`);
    return {};
  } finally {
    client.destroy();
  }
}
