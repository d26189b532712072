import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { checkEnsemble } from '../../core/config/ensemble';
import { fitColumn, isPipeline, rowsPerPartOf } from '../../core/config/pipeline';
import { type ModelConfig, stepsOf } from '../../core/config/types';
import { validateConfig } from '../../core/config/validate';
import { Statistics } from '../metrics/statistics';
import { checkRequest, rowsOf, selectOutputs } from '../model/check-tensors';
import { readLabels } from '../model/labels';
import type { Emit, Model, ModelId, Namespace, RequestContext } from '../model/model';
import { type ModelRequest, withTensors } from '../tensors/inference';
import { type RawTensor, reshaped } from '../tensors/tensor';
import { EnsembleGraph } from './ensemble-graph';
import { EnsembleRun } from './ensemble-run';
import { mostRowsOf, runInParts } from './in-parts';

/**
 * A data-flow graph of other models. A step runs as soon as its inputs exist, so independent steps run concurrently.
 */
export class EnsembleModel implements Model {
  static async load(
    config: ModelConfig,
    version: number,
    directory: string,
    namespace: Namespace,
  ): Promise<EnsembleModel> {
    validateConfig(config);
    const steps = await Promise.all(
      stepsOf(config).map(async (step) => ({
        ...step,
        model: await namespace.call(
          { name: config.name, version },
          step.model_name,
          step.model_version > 0 ? step.model_version : undefined,
          (model) => model,
        ),
      })),
    );
    checkEnsemble(config, (step) => steps[stepsOf(config).indexOf(step)]?.model.config);
    return new EnsembleModel(
      config,
      version,
      new EnsembleGraph(config.name, steps),
      readLabels(config, directory),
      namespace,
    );
  }

  readonly config: ModelConfig;
  readonly isDecoupled: boolean;
  readonly concurrency = Number.POSITIVE_INFINITY;
  readonly statistics = new Statistics();
  private readonly id: ModelId;
  private readonly rowsPerPart?: number;

  private constructor(
    config: ModelConfig,
    readonly version: number,
    private readonly graph: EnsembleGraph,
    private readonly labels: ReadonlyMap<string, readonly string[]>,
    private readonly namespace: Namespace,
  ) {
    this.id = { name: config.name, version };
    this.isDecoupled = graph.decoupledSteps.length > 0;
    this.rowsPerPart = this.isDecoupled ? undefined : rowsPerPartOf(config);
    this.config = { ...config, model_transaction_policy: this.isDecoupled ? { decoupled: true } : undefined };
  }

  get mayBeCopied(): boolean {
    return this.graph.steps.some(({ model }) => model.mayBeCopied);
  }

  get outage(): string | undefined {
    const step = this.graph.steps.find(({ model }) => model.outage);
    return step && `step ${quote(step.model_name)}: ${step.model.outage}`;
  }

  async run(unchecked: ModelRequest, context: RequestContext, emit: Emit): Promise<void> {
    const { config, graph, namespace } = this;
    const request = checkRequest(config, isPipeline(config) ? withColumnsFitted(config, unchecked) : unchecked);
    const [{ statistics }, arrivedAt] = [this, performance.now()];
    statistics.executions++;
    try {
      const respond = (tensors: readonly RawTensor[]) =>
        emit({ tensors: selectOutputs(config, request.outputs, tensors) });
      const plan = graph.planFor(request.outputs);
      const start = (part: ModelRequest) =>
        new EnsembleRun({ id: this.id, config, graph, namespace, request: part, context, plan });
      const { rowsPerPart } = this;
      if (rowsPerPart && mostRowsOf(request) > rowsPerPart)
        respond(await runInParts(request, rowsPerPart, (part) => start(part).result()));
      else await start(request).execute(respond);
      statistics.record(rowsOf(config, request), arrivedAt, arrivedAt, false);
    } catch (error) {
      statistics.record(0, arrivedAt, arrivedAt, true);
      throw ServingError.from(error).within(`ensemble ${quote(config.name)}`);
    }
  }

  labelsOf(output: string): readonly string[] {
    const source = this.graph.sources.get(output);
    return this.labels.get(output) ?? source?.step.model.labelsOf(source.output) ?? [];
  }

  async stop(): Promise<void> {}
}

function withColumnsFitted(config: ModelConfig, request: ModelRequest): ModelRequest {
  const tensors = request.tensors.map((tensor) => {
    const declared = config.input.find(({ name }) => name === tensor.name)?.dims;
    return declared ? reshaped(tensor, fitColumn(tensor.shape, declared)) : tensor;
  });
  return withTensors(request, tensors, request.outputs);
}
