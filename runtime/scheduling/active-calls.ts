import { ServingError } from '../../core/errors';

/**
 * Which models are waiting for which, at this moment. It spans requests, because two requests that each hold one
 * model of a cycle would wait for each other without either coming back to where it began.
 */
export class ActiveCalls {
  private readonly waiting = new Map<string, Map<string, number>>();

  async during<T>(caller: string, target: string, work: () => Promise<T>): Promise<T> {
    const wayBack = this.path(target, caller, new Set());
    if (wayBack)
      throw new ServingError('CALL_CYCLE', `models call each other in a cycle: ${[...wayBack, target].join(' -> ')}`);
    const counts = this.waiting.get(caller) ?? new Map<string, number>();
    this.waiting.set(caller, counts.set(target, (counts.get(target) ?? 0) + 1));
    try {
      return await work();
    } finally {
      const left = (counts.get(target) ?? 1) - 1;
      if (left > 0) counts.set(target, left);
      else counts.delete(target);
    }
  }

  private path(from: string, to: string, visited: Set<string>): string[] | undefined {
    if (from === to) return [to];
    visited.add(from);
    for (const next of this.waiting.get(from)?.keys() ?? []) {
      const rest = visited.has(next) ? undefined : this.path(next, to, visited);
      if (rest) return [from, ...rest];
    }
    return undefined;
  }
}
