import type { EnsembleStep } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { Model } from './model';

export interface Step extends EnsembleStep {
  readonly model: Model;
}

/** Where a tensor of the ensemble comes from. */
export interface Source {
  readonly step: Step;
  readonly output: string;
}

/** How an ensemble's loaded steps depend on each other. */
export class EnsembleGraph {
  readonly sources = new Map<string, Source>();
  /** The steps that give streams of answers. Each depends on those before it. */
  readonly decoupledSteps: readonly Step[];
  private readonly ancestors: ReadonlyMap<Step, ReadonlyMap<Step, unknown>>;

  constructor(
    name: string,
    readonly steps: readonly Step[],
  ) {
    for (const step of steps) {
      for (const [output, shared] of Object.entries(step.output_map)) this.sources.set(shared, { step, output });
    }
    this.ancestors = new Map(steps.map((step) => [step, this.outputsNeededFor(Object.values(step.input_map))]));
    const depthOf = (step: Step) => this.ancestors.get(step)?.size ?? 0;
    this.decoupledSteps = steps.filter(({ model }) => model.isDecoupled).sort((a, b) => depthOf(a) - depthOf(b));

    for (const [index, step] of this.decoupledSteps.entries()) {
      const earlier = this.decoupledSteps[index - 1];
      if (!earlier || this.dependsOn(step, earlier)) continue;
      throw new ServingError(
        'CONFIG_UNSUPPORTED',
        `ensemble ${quote(name)} has the decoupled steps ${quote(earlier.model_name)} and ${quote(step.model_name)} side by side, ` +
          'which is not supported; call them from a Python model',
      );
    }
  }

  dependsOn(step: Step, other: Step): boolean {
    return this.ancestors.get(step)?.has(other) ?? false;
  }

  /** For each step that some tensors depend on, which of its outputs they need. */
  outputsNeededFor(tensors: readonly string[]): Map<Step, Set<string>> {
    const needed = new Map<Step, Set<string>>();
    const wanted = new Set(tensors);
    for (const shared of wanted) {
      const source = this.sources.get(shared);
      if (!source) continue;
      needed.set(source.step, (needed.get(source.step) ?? new Set<string>()).add(source.output));
      for (const input of Object.values(source.step.input_map)) wanted.add(input);
    }
    return needed;
  }
}
