import { setTimeout as sleep } from 'node:timers/promises';
import { plural, quote, visible } from '../core/base/text';
import { mayBeRefusal } from '../toolchain/deployment/refusals';
import type { DeployVariables, SmokePlan, SmokeRequest } from '../toolchain/deployment/smoke-plan';
import { type Diagnosis, describeDiagnosis, diagnose } from '../toolchain/diagnosis/diagnose';
import { diagnoseEndpoint, type LogSource, logsClient } from '../toolchain/diagnosis/endpoint-logs';
import { EndpointClient, type Outcome } from './endpoint-client';
import { componentState, endpointState, type RunningState } from './endpoint-state';
import { describeMismatch } from './expected-response';
import { sendToShadow } from './shadow-test';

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
  /** Set after a creation or an update: the config that the endpoint should now run, or the model of a component. */
  readonly rolledOut?: string;
}

/** Sends each request in turn. It throws at the first failure, with the container's error and its cause. */
export async function smokeTest({ plan, variables, deadline, rolledOut }: SmokeRun): Promise<void> {
  const { ENDPOINT_NAME: endpointName, VARIANT_NAME: variantName, COMPONENT_NAME: componentName } = variables;
  const logs = { endpointName, variantName, componentName };
  const stateNow = () => (componentName ? componentState(componentName) : endpointState(endpointName));
  if (rolledOut) assertRuns(rolledOut, await stateNow(), logs);
  // An update always starts an instance, so only between updates can a missing response be due to scaling to zero.
  const isScaledToZero = plan.maySleep && !rolledOut && !(await stateNow()).count;
  const [client, startedAt] = [new EndpointClient(variables, deadline), Date.now()];
  try {
    const calls = [...(await listedCalls(plan, client)), ...plan.calls];
    for (const [index, { targetModel, request: which }] of calls.entries()) {
      const [request, sentAt] = [plan.requests[which] as SmokeRequest, Date.now()];
      const subject = nameOf(logs) + (targetModel === undefined ? '' : `, model ${quote(targetModel)}`);
      const outcome = await (plan.shadowShare
        ? sendToShadow(client, request, { logs, share: plan.shadowShare, deadline })
        : client.send(request, { targetModel }));
      if (outcome.kind === 'unfinished' && plan.shadowShare) {
        console.warn(`${subject}: ${outcome.text}, so ${plural(calls.length - index, 'request')} went untested`);
        return;
      }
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
      const diagnosis = outcome.kind === 'success' ? undefined : await causeOf(outcome, logs, startedAt);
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

function nameOf({ endpointName, variantName, componentName }: LogSource): string {
  const part = componentName ? `, component ${componentName}` : variantName ? `, variant ${variantName}` : '';
  return endpointName + part;
}

/** After SageMaker's own rollback the endpoint is in service, and the old model would pass every request. */
function assertRuns(expected: string, { runs = expected, failure }: RunningState, source: LogSource): void {
  if (runs === expected) return;
  const { endpointName, componentName } = source;
  const reason = failure ? ` SageMaker says: ${visible(failure.slice(0, MAX_QUOTED_LENGTH))}` : '';
  throw new Error(
    `The smoke test failed on ${nameOf(source)}: it runs the ${componentName ? 'model' : 'config'} ${runs} and not ${expected}, so SageMaker has rolled the update back.${reason}\n` +
      `Fix: see which alarm went off, and run smserve diagnose ${endpointName}${componentName ? ` --component ${componentName}` : ''}`,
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
async function causeOf({ text }: Outcome, logs: LogSource, since: number): Promise<Diagnosis | undefined> {
  const stated = diagnose([text]);
  if (stated && !stated.isGuess) return { ...stated, evidence: [] };
  await sleep(LOG_DELAY_MS);
  const client = logsClient({ maxAttempts: 3 });
  // The failure must be reported even if reading the logs fails or hangs.
  const logged = diagnoseEndpoint(client, logs, since - LOAD_LIMIT_MS).catch(() => undefined);
  const { diagnosis } = (await Promise.race([logged, sleep(20_000, undefined, { ref: false })])) ?? {};
  client.destroy();
  return diagnosis?.code === 'NO_LOGS' ? undefined : diagnosis;
}
