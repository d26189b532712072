const MAX_PAUSE_MS = 5000;

/**
 * A denied call is retried this often, because the IAM policy that allows it is new and may take minutes to propagate.
 */
export const ATTEMPTS_WHILE_DENIED = 30;

/** How long to wait before the next attempt. */
export function pauseMs(round: number): number {
  return Math.min(round * 500, MAX_PAUSE_MS);
}

export function isDenial(error: unknown): boolean {
  return (error as Error).name.startsWith('AccessDenied');
}
