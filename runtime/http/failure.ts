import type { ServingError } from '../../core/errors';
import type { Logger } from '../base/logger';

/** A caller's mistake can quote the caller's data, and a refusal under load would add to the load. Neither is logged. */
export function logFailure(log: Logger, { status, code, message, trace }: ServingError): void {
  if (status < 500 || code === 'NOT_READY' || code === 'QUEUE_REFUSED') return;
  log.error({ code, stack: code === 'INTERNAL' ? trace : undefined }, message);
}

export function failureText({ message, code }: ServingError): string {
  return JSON.stringify({ error: message, code });
}
