import type { ServingError } from '../../core/base/errors';
import type { Logger } from '../base/logger';

/**
 * Logs server-side failures only. Client errors can quote private data, and logging rejections would add to an
 * overload.
 */
export function logFailure(log: Logger, { status, code, message, trace }: ServingError): void {
  if (status < 500 || code === 'NOT_READY' || code === 'QUEUE_REFUSED') return;
  log.error({ code, stack: code === 'INTERNAL' ? trace : undefined }, message);
}

export function errorBody({ message, code }: ServingError): string {
  return JSON.stringify({ error: message, code });
}
