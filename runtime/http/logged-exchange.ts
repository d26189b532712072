// SageMaker discards a shadow variant's responses, so its smoke test reads their statuses from the log.
import { INFERENCE_ID_HEADER, SHADOW_TEST_EVENT, SHADOW_TEST_PREFIX } from '../../core/base/platform';
import type { Logger } from '../base/logger';
import { piecesOf } from '../protocol/response-text';
import type { Exchange } from './exchange';

const MAX_LOGGED_BYTES = 2000;

/** Returns the exchange itself, unless its inference id marks it as a request of a shadow variant's smoke test. */
export function loggedIfShadowTest(http: Exchange, log: Logger): Exchange {
  const inferenceId = http.headers.get(INFERENCE_ID_HEADER);
  if (!inferenceId?.startsWith(SHADOW_TEST_PREFIX)) return http;
  const record = (status: number, response?: string) =>
    log
      .child({}, { level: 'info' })
      .info({ event: SHADOW_TEST_EVENT, inferenceId, status, response }, `a smoke test got ${status}`);
  return {
    headers: http.headers,
    get isCancelled() {
      return http.isCancelled;
    },
    get events() {
      return http.events;
    },
    readBody: (findOwner) => http.readBody(findOwner),
    send(status, headers, body) {
      record(status, status < 400 ? undefined : piecesOf(body)[0]?.toString('utf8', 0, MAX_LOGGED_BYTES));
      http.send(status, headers, body);
    },
    sendInChunks(status, headers) {
      const chunks = http.sendInChunks(status, headers);
      return {
        write: (chunk) => chunks.write(chunk),
        end() {
          record(status);
          chunks.end();
        },
        abort() {
          record(500, 'the response broke off after its first chunk');
          chunks.abort();
        },
      };
    },
  };
}
