import { ServingError } from '../../core/base/errors';
import type { Caller, ModelId } from '../model/model';

/** One model version in the wait-for graph. Each map counts its calls that are in progress. */
interface CallNode {
  readonly name: string;
  readonly targets: Map<CallNode, number>;
  readonly waitingWorkers: Map<object, number>;
}

/**
 * Detects deadlocks between models that call each other. The graph spans requests, because two requests can each hold
 * one model of a cycle and wait for the other, although neither of them is recursive.
 */
export class ActiveCalls {
  private readonly nodes = new Map<string, CallNode>();

  /**
   * Records a call and returns the function that ends it, or throws if it would deadlock. As in Triton, a cycle is
   * allowed while its target has a worker that is not itself blocked.
   */
  begin(caller: Caller, target: ModelId, targetConcurrency: number): () => void {
    const [from, to] = [this.nodeOf(caller), this.nodeOf(target)];
    const count = (change: number) => {
      from.targets.set(to, (from.targets.get(to) ?? 0) + change);
      if (caller.worker) adjust(from.waitingWorkers, caller.worker, change);
    };
    count(1);
    const cycle = to.waitingWorkers.size >= targetConcurrency ? pathBetween(to, from, new Set()) : undefined;
    if (!cycle) return () => count(-1);
    count(-1);
    throw new ServingError(
      'CALL_CYCLE',
      `models call each other in a cycle: ${[...cycle, to].map(({ name }) => name).join(' -> ')}; ` +
        'if that is meant, give the first a larger count in its instance_group',
    );
  }

  private nodeOf({ name, version }: ModelId): CallNode {
    const key = `${version}/${name}`;
    const node = this.nodes.get(key) ?? { name, targets: new Map(), waitingWorkers: new Map() };
    this.nodes.set(key, node);
    return node;
  }
}

function adjust<Key>(counts: Map<Key, number>, key: Key, change: number): void {
  const count = (counts.get(key) ?? 0) + change;
  if (count > 0) counts.set(key, count);
  else counts.delete(key);
}

function pathBetween(from: CallNode, to: CallNode, visited: Set<CallNode>): CallNode[] | undefined {
  if (from === to) return [to];
  visited.add(from);
  for (const [next, count] of from.targets) {
    const rest = count === 0 || visited.has(next) ? undefined : pathBetween(next, to, visited);
    if (rest) return [from, ...rest];
  }
  return undefined;
}
