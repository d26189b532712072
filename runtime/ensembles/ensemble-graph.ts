import type { EnsembleStep, ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { Model } from '../model/model';

export interface Step extends EnsembleStep {
  readonly model: Model;
}

/** Where a tensor of the ensemble comes from. */
export interface Source {
  readonly step: Step;
  readonly output: string;
}

/** What a step that runs takes and gives. */
export interface StepPlan {
  /** The steps that must have answered first. */
  readonly producers: readonly Step[];
  readonly inputs: readonly {
    readonly name: string;
    readonly shared: string;
    readonly declared?: ModelConfig['input'][number];
  }[];
  /** Those that are needed of it. */
  readonly outputs: readonly string[];
}

/** The way to some of an ensemble's outputs. */
export interface Plan {
  readonly producers: readonly Step[];
  readonly steps: ReadonlyMap<Step, StepPlan>;
}

const MOST_KEPT_PLANS = 64;

/** How an ensemble's loaded steps depend on each other. */
export class EnsembleGraph {
  readonly sources = new Map<string, Source>();
  /** The steps that give streams of answers. Each depends on those before it. */
  readonly decoupledSteps: readonly Step[];
  private readonly ancestors: ReadonlyMap<Step, ReadonlyMap<Step, unknown>>;
  private readonly plans = new Map<string, Plan>();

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

  planFor(outputs: readonly string[]): Plan {
    const key = outputs.join('\0');
    const known = this.plans.get(key);
    if (known) return known;
    const steps = new Map<Step, StepPlan>();
    for (const [step, needed] of this.outputsNeededFor(outputs)) {
      const inputs = Object.entries(step.input_map).map(([name, shared]) => ({
        name,
        shared,
        declared: step.model.config.input.find((input) => input.name === name),
      }));
      steps.set(step, { producers: this.producersOf(Object.values(step.input_map)), inputs, outputs: [...needed] });
    }
    const plan = { producers: this.producersOf(outputs), steps };
    if (this.plans.size < MOST_KEPT_PLANS) this.plans.set(key, plan);
    return plan;
  }

  private producersOf(tensors: readonly string[]): Step[] {
    return [...new Set(tensors.flatMap((shared) => this.sources.get(shared)?.step ?? []))];
  }

  /** For each step that some tensors depend on, which of its outputs they need. */
  private outputsNeededFor(tensors: readonly string[]): Map<Step, Set<string>> {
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
