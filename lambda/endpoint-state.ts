import { setTimeout as sleep } from 'node:timers/promises';
import { DescribeEndpointCommand, DescribeInferenceComponentCommand, SageMakerClient } from '@aws-sdk/client-sagemaker';
import { messageOf } from '../core/base/errors';
import { ATTEMPTS_WHILE_DENIED, isDenial, pauseMs } from './retries';

/** What an endpoint or an inference component runs now. */
export interface RunningState {
  /** The name of the endpoint's config, or of the component's model. */
  readonly runs?: string;
  /** The number of instances of the endpoint's first variant, or of the component's copies. */
  readonly count?: number;
  readonly failure?: string;
}

export function endpointState(EndpointName: string): Promise<RunningState> {
  return describe(EndpointName, async (client) => {
    const described = await client.send(new DescribeEndpointCommand({ EndpointName }));
    const { EndpointConfigName: runs, FailureReason: failure, ProductionVariants: [variant] = [] } = described;
    return { runs, failure, count: variant?.CurrentInstanceCount };
  });
}

export function componentState(InferenceComponentName: string): Promise<RunningState> {
  return describe(InferenceComponentName, async (client) => {
    const described = await client.send(new DescribeInferenceComponentCommand({ InferenceComponentName }));
    const { Specification, RuntimeConfig, FailureReason: failure } = described;
    return { runs: Specification?.ModelName, failure, count: RuntimeConfig?.CurrentCopyCount };
  });
}

/** If the call fails, the result is empty, because the failure says nothing about the endpoint's health. */
async function describe(name: string, call: (client: SageMakerClient) => Promise<RunningState>): Promise<RunningState> {
  const client = new SageMakerClient({ maxAttempts: 5 });
  try {
    for (let round = 1; ; round++) {
      try {
        return await call(client);
      } catch (error) {
        if (!isDenial(error) || round === ATTEMPTS_WHILE_DENIED) throw error;
        await sleep(pauseMs(round));
      }
    }
  } catch (error) {
    console.warn(`${name} cannot be described, so its config and instances go unchecked: ${messageOf(error)}`);
    return {};
  } finally {
    client.destroy();
  }
}
