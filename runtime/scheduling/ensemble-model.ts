import { checkEnsemble } from '../../core/config/ensemble';
import { type ModelConfig, stepsOf } from '../../core/config/types';
import { validateConfig } from '../../core/config/validate';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { checkRequest, selectOutputs } from './check-tensors';
import { EnsembleRun, type Source, type Step } from './ensemble-run';
import { readLabels } from './labels';
import type { FindModel, Model, Trace } from './model';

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
    try {
      return selectOutputs(this.config, request.outputs, await new EnsembleRun(this.sources, request, trace).outputs());
    } catch (error) {
      throw ServingError.from(error).within(`ensemble ${quote(this.config.name)}`);
    }
  }

  labelsOf(output: string): readonly string[] {
    const source = this.sources.get(output);
    return this.labels.get(output) ?? source?.step.model.labelsOf(source.output) ?? [];
  }

  async stop(): Promise<void> {}
}
