import { ModelError } from '@aws-sdk/client-sagemaker-runtime';
import { messageOf, systemCode } from '../../core/base/errors';
import { NO_COPY_MESSAGE } from '../../core/base/platform';
import { lacksAwsSetup } from '../shared/aws';
import { WRONG_INFERENCE_TYPE } from '../shared/limits';

/** Words a failed call for the user, with the flag that would mend it. */
export function explain(error: unknown, url: string | undefined, isAsync: boolean): string {
  if (error instanceof ModelError && error.OriginalStatusCode) {
    return `the endpoint responded with ${error.OriginalStatusCode}: ${containerMessage(error.OriginalMessage ?? '')}`;
  }
  if (systemCode(error) === 'ECONNREFUSED' && url) return `nothing is listening at ${url}; start smserve local first`;
  const message = messageOf(error);
  if (NO_COPY_MESSAGE.test(message))
    return 'the component has no copy in service. If it has scaled to zero, this request starts one; try again in some minutes';
  if (/Component Name header is required/.test(message)) return `${message} Name one with --component.`;
  if (message.includes(WRONG_INFERENCE_TYPE))
    return isAsync ? 'the endpoint is not asynchronous; remove --async' : 'the endpoint is asynchronous; add --async';
  return lacksAwsSetup(error)
    ? `${message}; set up AWS credentials and --region, or add --local to call smserve local`
    : message;
}

export function containerMessage(body: string): string {
  try {
    const { error } = JSON.parse(body);
    return typeof error === 'string' ? error : body;
  } catch {
    return body;
  }
}
