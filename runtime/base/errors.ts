/** Records the failure that an error restates, as `new Error(message, { cause })` would, and returns the error. */
export function withCause<E extends Error>(error: E, cause: unknown): E {
  return Object.defineProperty(error, 'cause', { value: cause, writable: true, configurable: true });
}
