import { checkEnsemble } from '../../core/config/ensemble';
import { type EnsembleStep, type ModelConfig, stepsOf } from '../../core/config/types';
import { validateConfig } from '../../core/config/validate';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { checkRequest, selectOutputs } from './check-tensors';
import { readLabels } from './labels';
import type { FindModel, Model, Trace } from './model';

interface Step extends EnsembleStep {
  readonly model: Model;
}

/** Where a tensor of the ensemble comes from. */
interface Source {
  readonly step: Step;
  readonly output: string;
}

/** A data-flow graph of other models. A step runs as soon as its inputs exist, so independent steps run side by side. */
export class EnsembleModel implements Model {
  static async load(
    config: ModelConfig,
    version: number,
    directory: string,
    findModel: FindModel,
  ): Promise<EnsembleModel> {
    validateConfig(config);
    const steps = await Promise.all(
      stepsOf(config).map(async (step) => ({
        ...step,
        model: await findModel(step.model_name, step.model_version > 0 ? step.model_version : undefined),
      })),
    );
    checkEnsemble(config, (step) => steps[stepsOf(config).indexOf(step)]?.model.config);
    return new EnsembleModel(config, version, steps, readLabels(config, directory));
  }

  /** Its steps answer for themselves. */
  readonly outage = undefined;
  private readonly sources = new Map<string, Source>();

  private constructor(
    readonly config: ModelConfig,
    readonly version: number,
    steps: readonly Step[],
    private readonly labels: ReadonlyMap<string, readonly string[]>,
  ) {
    for (const step of steps) {
      for (const [output, shared] of Object.entries(step.output_map)) this.sources.set(shared, { step, output });
    }
  }

  async infer(unchecked: ModelRequest, trace: Trace): Promise<RawTensor[]> {
    const request = checkRequest(this.config, unchecked);
    const needed = this.outputsNeeded(request.outputs);
    const runs = new Map<Step, Promise<RawTensor[]>>();

    /** Undefined for an optional input that the caller left out, and for an output that a step did not give. */
    const tensorNamed = async (shared: string): Promise<RawTensor | undefined> => {
      const source = this.sources.get(shared);
      if (!source) return request.tensors.find((tensor) => tensor.name === shared);
      const run = runs.get(source.step) ?? runStep(source.step);
      runs.set(source.step, run);
      return (await run).find((tensor) => tensor.name === source.output);
    };
    const runStep = async (step: Step): Promise<RawTensor[]> => {
      const inputs = await Promise.all(
        Object.entries(step.input_map).map(async ([name, shared]) => {
          const tensor = await tensorNamed(shared);
          const isOptional = () => step.model.config.input.some((input) => input.name === name && input.optional);
          if (!tensor && this.sources.has(shared) && !isOptional()) throw this.notProduced(shared);
          return tensor ? [{ ...tensor, name }] : [];
        }),
      );
      return step.model.infer({ ...request, tensors: inputs.flat(), outputs: [...(needed.get(step) ?? [])] }, trace);
    };

    try {
      const outputs = await Promise.all(
        request.outputs.map(async (name) => {
          const tensor = await tensorNamed(name);
          if (!tensor) throw this.notProduced(name);
          return { ...tensor, name };
        }),
      );
      return selectOutputs(this.config, request.outputs, outputs);
    } catch (error) {
      throw ServingError.from(error).within(`ensemble ${quote(this.config.name)}`);
    }
  }

  labelsOf(output: string): readonly string[] {
    const source = this.sources.get(output);
    return this.labels.get(output) ?? source?.step.model.labelsOf(source.output) ?? [];
  }

  async stop(): Promise<void> {}

  /** For each step that the wanted tensors depend on, which of its outputs they need. */
  private outputsNeeded(wanted: readonly string[]): Map<Step, Set<string>> {
    const needed = new Map<Step, Set<string>>();
    const tensors = new Set(wanted);
    for (const shared of tensors) {
      const source = this.sources.get(shared);
      if (!source) continue;
      needed.set(source.step, (needed.get(source.step) ?? new Set<string>()).add(source.output));
      for (const input of Object.values(source.step.input_map)) tensors.add(input);
    }
    return needed;
  }

  private notProduced(shared: string): ServingError {
    const source = this.sources.get(shared);
    if (!source)
      return new ServingError('INPUT_MISSING', `output ${quote(shared)} passes on an input that the request lacks`);
    return new ServingError(
      'OUTPUT_INVALID',
      `model ${quote(source.step.model_name)} did not return its output ${quote(source.output)}`,
    );
  }
}
