import { ServingError } from '../../core/base/errors';
import { quote } from '../../core/base/text';
import { fitColumn, isPipeline } from '../../core/config/pipeline';
import { adaptBatching } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { describeConfigMismatch } from '../model/check-tensors';
import { infer, type Model, type ModelId, type Namespace, type RequestContext } from '../model/model';
import { type ModelRequest, type Parameters, type SequenceInfo, withTensors } from '../tensors/inference';
import { handOver, Lease } from '../tensors/lease';
import { type RawTensor, reshaped } from '../tensors/tensor';
import type { EnsembleGraph, Plan, Step, StepPlan } from './ensemble-graph';
import { mostRowsOf, runInParts } from './in-parts';

export interface RunOptions {
  readonly id: ModelId;
  readonly config: ModelConfig;
  readonly graph: EnsembleGraph;
  readonly namespace: Namespace;
  readonly request: ModelRequest;
  readonly context: RequestContext;
  readonly plan: Plan;
}

/** One response of a step, and the sequence that later steps belong to. */
type StepResult = Pick<ModelRequest, 'tensors' | 'sequence'>;

interface StepRun {
  readonly step: Step;
  result: StepResult;
  done?: Promise<void>;
}

/** A tensor on its way to a step or to the caller. */
interface ProducedTensor {
  /** This is absent for an optional input that the caller omitted, and for an output that a step did not return. */
  readonly tensor?: RawTensor;
  readonly isBatched: boolean;
  readonly sequence?: SequenceInfo;
}

/** One response of a decoupled step. The rest of the ensemble runs once for each such response. */
interface Branch {
  readonly parent: EnsembleRun;
  readonly step: Step;
  readonly result: StepResult;
}

/** Runs one request through an ensemble. It works backwards from the requested outputs, so unneeded steps never run. */
export class EnsembleRun {
  private readonly started: StepRun[] = [];
  /** Keeps the steps' outputs in shared memory. A stream's are copied out instead, since its branches outlive the run. */
  private readonly lease = new Lease();

  constructor(
    private readonly options: RunOptions,
    private readonly branch?: Branch,
  ) {
    if (branch) this.started.push({ step: branch.step, result: branch.result });
    if (options.graph.decoupledSteps.length > 0) this.lease.release();
  }

  /** Emits the requested outputs once, or, if there are decoupled steps, once for each of their responses, in order. */
  async execute(emit: (tensors: readonly RawTensor[]) => void): Promise<void> {
    const { graph, plan } = this.options;
    const first = this.branch ? graph.decoupledSteps.indexOf(this.branch.step) + 1 : 0;
    const step = graph.decoupledSteps.find((candidate, index) => index >= first && plan.steps.has(candidate));
    if (!step) {
      emit(await this.result());
      return;
    }
    let [branches, failure]: [Promise<void>, unknown] = [Promise.resolve(), undefined];
    const onResponse = (result: StepResult) => {
      // Throwing here ends the step's job, so that its model sees the request as cancelled.
      if (failure) throw failure;
      if (result.tensors.length === 0) return;
      branches = branches.then(() => new EnsembleRun(this.options, { parent: this, step, result }).execute(emit));
      branches.catch((error: unknown) => {
        failure = error;
      });
    };
    await this.runStep(step, onResponse).finally(() => branches);
  }

  /** Runs steps of which none is decoupled, and returns the one response. */
  async result(): Promise<readonly RawTensor[]> {
    const { plan, request } = this.options;
    try {
      await this.runSteps(plan.producers);
      return handOver(this.outputs(), request.lease);
    } finally {
      if (this.lease.isOpen) this.lease.release();
    }
  }

  private outputs(): RawTensor[] {
    const { config, request } = this.options;
    const tensors: RawTensor[] = [];
    for (const { name, dims, reshape } of config.output) {
      const tensor =
        request.outputs.includes(name) && this.adapt(this.lookUp(name), name, config, reshape?.shape ?? dims);
      if (tensor) tensors.push(tensor);
    }
    return tensors;
  }

  /** Runs the steps concurrently. A step that has already started is awaited and not run again. */
  private runSteps(steps: readonly Step[]): Promise<unknown> | undefined {
    const waits = steps.map((step) => this.runOf(step).done);
    return waits.length > 1 ? Promise.all(waits) : waits[0];
  }

  private runOf(step: Step): StepRun {
    const known = this.started.find((each) => each.step === step);
    if (known) return known;
    const { branch } = this;
    if (branch && !this.options.graph.dependsOn(step, branch.step)) return branch.parent.runOf(step);
    const run: StepRun = { step, result: { tensors: [], sequence: this.options.request.sequence }, done: undefined };
    this.started.push(run);
    run.done = this.runStep(step, (result) => {
      run.result = result;
    });
    return run;
  }

  /** Finds one of the ensemble's tensors by name. The step that produces it must have finished. */
  private lookUp(ensembleTensor: string): ProducedTensor {
    const { graph, config, request } = this.options;
    const source = graph.sources.get(ensembleTensor);
    const { tensors, sequence } = source ? this.runOf(source.step).result : request;
    const tensor = tensors.find(({ name }) => name === (source?.output ?? ensembleTensor));
    return { tensor, sequence, isBatched: (source?.step.model.config ?? config).max_batch_size > 0 };
  }

  private async runStep(step: Step, onResponse: (result: StepResult) => void): Promise<void> {
    const { id, config, namespace, plan, context } = this.options;
    const stepPlan = plan.steps.get(step) as StepPlan;
    await this.runSteps(stepPlan.producers);
    const request = this.requestFor(step, stepPlan);
    try {
      await namespace.call(id, step.model_name, step.model.version, (model) =>
        isPipeline(config) && needsParts(model, request)
          ? runInParts(
              request,
              model.config.max_batch_size,
              async (part) => (await infer(model, part, context)).tensors,
            ).then((tensors) => onResponse({ tensors, sequence: request.sequence }))
          : model.run(request, context, ({ tensors, parameters = {} }) =>
              onResponse({ tensors, sequence: sequenceSetBy(parameters, request.sequence) }),
            ),
      );
    } catch (error) {
      throw this.blameProducer(step, ServingError.from(error)) ?? error;
    }
  }

  private requestFor({ model: { config } }: Step, { inputs, outputs }: StepPlan): ModelRequest {
    const { graph, request } = this.options;
    let { sequence } = request;
    const tensors: RawTensor[] = [];
    for (const { name, ensembleTensor, declared } of inputs) {
      const produced = this.lookUp(ensembleTensor);
      const tensor = this.adapt(produced, name, config, declared?.dims ?? []);
      const source = tensor || declared?.optional ? undefined : graph.sources.get(ensembleTensor);
      if (source) {
        throw new ServingError(
          'OUTPUT_INVALID',
          `model ${quote(source.step.model_name)} did not return its output ${quote(source.output)}, which model ${quote(config.name)} needs`,
        );
      }
      if (produced.sequence !== request.sequence) sequence = produced.sequence;
      if (tensor) tensors.push(tensor);
    }
    return withTensors(request, tensors, outputs, sequence, this.lease);
  }

  /** Renames a tensor for the model that receives it, and adds or drops a dimension of 1 to suit that model. */
  private adapt(
    { tensor, isBatched }: ProducedTensor,
    name: string,
    config: ModelConfig,
    dims: readonly number[],
  ): RawTensor | undefined {
    if (!tensor) return undefined;
    const needsRows = config.max_batch_size > 0;
    // In a pipeline, every tensor has its rows already.
    const shape = isPipeline(this.options.config)
      ? fitColumn(tensor.shape, needsRows ? [-1, ...dims] : dims)
      : adaptBatching(tensor.shape, isBatched, needsRows, dims);
    return reshaped(tensor, shape, name);
  }

  /**
   * Blames an earlier step, and not the caller, when a step rejects a tensor that contradicts its producer's config.
   */
  private blameProducer(step: Step, refusal: ServingError): ServingError | undefined {
    if (refusal.code !== 'INPUT_DATATYPE' && refusal.code !== 'INPUT_SHAPE') return undefined;
    for (const ensembleTensor of Object.values(step.input_map)) {
      const [producer, { tensor }] = [
        this.options.graph.sources.get(ensembleTensor)?.step.model,
        this.lookUp(ensembleTensor),
      ];
      const mismatch = producer && tensor && describeConfigMismatch(producer.config, tensor);
      if (mismatch)
        return new ServingError('OUTPUT_INVALID', `${mismatch}, which model ${quote(step.model_name)} needs`, {
          cause: refusal,
        });
    }
    return undefined;
  }
}

/** The responses of a stream cannot be joined, and the parts of a sequence's request would each be a step of it. */
function needsParts({ config, isDecoupled }: Model, request: ModelRequest): boolean {
  const { max_batch_size: most, sequence_batching } = config;
  return most > 0 && mostRowsOf(request) > most && !isDecoupled && !sequence_batching;
}

/** Returns the sequence that later steps belong to, which a step can change through its response's parameters. */
function sequenceSetBy(
  { sequence_id: id, sequence_start, sequence_end }: Parameters,
  inherited: SequenceInfo | undefined,
): SequenceInfo | undefined {
  if (id === undefined && sequence_start === undefined && sequence_end === undefined) return inherited;
  const identity =
    id === undefined
      ? inherited
      : { id: typeof id === 'object' ? id.digits : String(id || ''), idIsText: typeof id === 'string' };
  return { id: '', idIsText: false, ...identity, start: sequence_start === true, end: sequence_end === true };
}
