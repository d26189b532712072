const LONGEST_PAUSE_MS = 5000;

/** The policy that allows a call is new, and may take a minute or two to apply. */
export const ATTEMPTS_WHILE_DENIED = 30;

/** How long to wait before asking again. */
export function pauseMs(round: number): number {
  return Math.min(round * 500, LONGEST_PAUSE_MS);
}

export function isDenial(error: unknown): boolean {
  return (error as Error).name.startsWith('AccessDenied');
}
