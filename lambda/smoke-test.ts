import { setTimeout as sleep } from 'node:timers/promises';
import { plural, quote, visible } from '../core/base/text';
import { mayBeRefusal } from '../toolchain/deployment/refusals';
import type { DeployVariables, SmokePlan, SmokeRequest } from '../toolchain/deployment/smoke-plan';
import { type Diagnosis, describeDiagnosis, diagnose } from '../toolchain/diagnosis/diagnose';
import { diagnoseEndpoint, logsClient } from '../toolchain/diagnosis/endpoint-logs';
import { EndpointClient, type Outcome } from './endpoint-client';
import { endpointState } from './endpoint-state';
import { describeMismatch } from './expected-response';

/** SageMaker gives a multi-model endpoint this long to download and load an archive. */
const LOAD_LIMIT_MS = 360_000;
/** Events reach CloudWatch Logs a few seconds after they are written. */
const LOG_DELAY_MS = 3000;
const MAX_QUOTED_LENGTH = 1200;
const DEFAULT_TOLERANCE = 1e-3;
const GENERATED_NOTE =
  "The request was generated from the model's inputs. If the model is right to refuse it, give a real one in smokeTest.samples";

export interface SmokeRun {
  readonly plan: SmokePlan;
  readonly variables: DeployVariables;
  readonly deadline: number;
  /** Set after the endpoint was created or updated: the config that it should now run. */
  readonly newConfig?: string;
}

/** Sends each request in turn. It throws at the first failure, with the container's error and its cause. */
export async function smokeTest({ plan, variables, deadline, newConfig }: SmokeRun): Promise<void> {
  if (newConfig) await assertRunsConfig(variables.ENDPOINT_NAME, newConfig);
  // An update always starts an instance, so only between updates can a missing response be due to scaling to zero.
  const isScaledToZero = plan.maySleep && !newConfig && !(await endpointState(variables.ENDPOINT_NAME)).instances;
  const [client, startedAt] = [new EndpointClient(variables, deadline), Date.now()];
  try {
    const calls = [...(await listedCalls(plan, client)), ...plan.calls];
    for (const [index, { targetModel, request: which }] of calls.entries()) {
      const [request, sentAt] = [plan.requests[which] as SmokeRequest, Date.now()];
      const subject = variables.ENDPOINT_NAME + (targetModel === undefined ? '' : `, model ${quote(targetModel)}`);
      const outcome = await client.send(request, targetModel);
      // When earlier requests have used up the function's time, a model that had too little of it to load does not
      // fail.
      if (outcome.kind === 'unfinished' && (isScaledToZero || (index > 0 && Date.now() - sentAt < LOAD_LIMIT_MS))) {
        console.warn(`${subject}: time ran out, so ${plural(calls.length - index, 'request')} went untested`);
        return;
      }
      const failure = failureOf(request, outcome);
      console.log(
        `${subject}: ${failure ? 'failed' : outcome.kind === 'modelError' ? `it is up, and refused a generated request with ${outcome.status}` : 'passed'}`,
      );
      if (!failure) continue;
      const diagnosis =
        outcome.kind === 'success' ? undefined : await causeOf(outcome, variables.ENDPOINT_NAME, startedAt);
      const cause = diagnosis ? describeDiagnosis({ ...diagnosis, evidence: diagnosis.evidence.slice(0, 3) }) : [];
      const mayBeTheRequest = request.isGenerated || (request.isGuess && outcome.text.includes('WORKER_DIED'));
      const note = mayBeTheRequest && outcome.kind === 'modelError' ? GENERATED_NOTE : [];
      throw new Error(
        [`The smoke test failed on ${subject}: ${visible(failure.slice(0, MAX_QUOTED_LENGTH))}`, cause, note]
          .flat()
          .join('\n'),
      );
    }
  } finally {
    client.close();
  }
}

/** After SageMaker's own rollback the endpoint is in service, and the old model would pass every request. */
async function assertRunsConfig(endpointName: string, expected: string): Promise<void> {
  const { config = expected, failure } = await endpointState(endpointName);
  if (config === expected) return;
  const reason = failure ? ` SageMaker says: ${visible(failure.slice(0, MAX_QUOTED_LENGTH))}` : '';
  throw new Error(
    `The smoke test failed on ${endpointName}: it runs the config ${config} and not ${expected}, so SageMaker has rolled the update back.${reason}\n` +
      `Fix: see which alarm went off, and run smserve diagnose ${endpointName}`,
  );
}

async function listedCalls({ listing, calls }: SmokePlan, client: EndpointClient): Promise<SmokePlan['calls']> {
  if (!listing) return [];
  return (await client.listArchives(listing.most))
    .filter((name) => !calls.some(({ targetModel }) => targetModel === name))
    .flatMap((targetModel) => listing.requests.map((request) => ({ targetModel, request })));
}

function failureOf(
  { isGuess, expectedAnswer, tolerance = DEFAULT_TOLERANCE }: SmokeRequest,
  outcome: Outcome,
): string | undefined {
  switch (outcome.kind) {
    case 'success':
      return expectedAnswer === undefined ? undefined : describeMismatch(expectedAnswer, outcome.text, tolerance);
    case 'modelError':
      return isGuess && mayBeRefusal(outcome.status, outcome.text)
        ? undefined
        : `the container returned ${outcome.status}: ${outcome.text}`;
    case 'noResponse':
      return `no response: ${outcome.text}`;
    case 'unfinished':
      return `time ran out: ${outcome.text}`;
  }
}

/** Diagnoses a failure from the container's error if that shows a known cause, and otherwise from its recent logs. */
async function causeOf({ text }: Outcome, endpointName: string, since: number): Promise<Diagnosis | undefined> {
  const stated = diagnose([text]);
  if (stated && !stated.isGuess) return { ...stated, evidence: [] };
  await sleep(LOG_DELAY_MS);
  const client = logsClient({ maxAttempts: 3 });
  // The failure must be reported even if reading the logs fails or hangs.
  const logged = diagnoseEndpoint(client, endpointName, since - LOAD_LIMIT_MS).catch(() => undefined);
  const { diagnosis } = (await Promise.race([logged, sleep(20_000, undefined, { ref: false })])) ?? {};
  client.destroy();
  return diagnosis?.code === 'NO_LOGS' ? undefined : diagnosis;
}
