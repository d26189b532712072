import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import type { EnsembleStep, ModelConfig } from '../../core/config/types';
import type { Model } from '../model/model';

export interface Step extends EnsembleStep {
  readonly model: Model;
}

/** The step, and its output, that produce one of the ensemble's tensors. */
export interface Source {
  readonly step: Step;
  readonly output: string;
}

/** The dependencies, inputs and outputs of one step within a plan. */
export interface StepPlan {
  /** The steps that must finish before this one can run. */
  readonly producers: readonly Step[];
  readonly inputs: readonly {
    readonly name: string;
    readonly ensembleTensor: string;
    readonly declared?: ModelConfig['input'][number];
  }[];
  /** The outputs that a later step or the caller needs. The others are not requested. */
  readonly outputs: readonly string[];
}

/** The steps that must run to produce a given set of the ensemble's outputs. */
export interface Plan {
  readonly producers: readonly Step[];
  readonly steps: ReadonlyMap<Step, StepPlan>;
}

const MAX_CACHED_PLANS = 64;

/** The dependency graph of an ensemble's loaded steps. */
export class EnsembleGraph {
  readonly sources = new Map<string, Source>();
  /** The steps that stream their responses, ordered so that each depends on those before it. */
  readonly decoupledSteps: readonly Step[];
  private readonly ancestors: ReadonlyMap<Step, ReadonlyMap<Step, unknown>>;
  private readonly plans = new Map<string, Plan>();

  constructor(
    name: string,
    readonly steps: readonly Step[],
  ) {
    for (const step of steps) {
      for (const [output, ensembleTensor] of Object.entries(step.output_map))
        this.sources.set(ensembleTensor, { step, output });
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
      const inputs = Object.entries(step.input_map).map(([name, ensembleTensor]) => ({
        name,
        ensembleTensor,
        declared: step.model.config.input.find((input) => input.name === name),
      }));
      steps.set(step, { producers: this.producersOf(Object.values(step.input_map)), inputs, outputs: [...needed] });
    }
    const plan = { producers: this.producersOf(outputs), steps };
    if (this.plans.size < MAX_CACHED_PLANS) this.plans.set(key, plan);
    return plan;
  }

  private producersOf(tensors: readonly string[]): Step[] {
    return [...new Set(tensors.flatMap((ensembleTensor) => this.sources.get(ensembleTensor)?.step ?? []))];
  }

  /** Finds the steps that the given tensors depend on, directly or not, and the outputs that are needed from each. */
  private outputsNeededFor(tensors: readonly string[]): Map<Step, Set<string>> {
    const needed = new Map<Step, Set<string>>();
    const wanted = new Set(tensors);
    for (const ensembleTensor of wanted) {
      const source = this.sources.get(ensembleTensor);
      if (!source) continue;
      needed.set(source.step, (needed.get(source.step) ?? new Set<string>()).add(source.output));
      for (const input of Object.values(source.step.input_map)) wanted.add(input);
    }
    return needed;
  }
}
