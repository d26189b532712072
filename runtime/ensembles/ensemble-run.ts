import { adaptBatching } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import { withCause } from '../base/errors';
import { departureFromConfig } from '../model/check-tensors';
import type { ModelId, Namespace, Trace } from '../model/model';
import { type ModelRequest, type Parameters, type SequenceMark, withTensors } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import type { EnsembleGraph, Plan, Step, StepPlan } from './ensemble-graph';

export interface RunContext {
  readonly id: ModelId;
  readonly config: ModelConfig;
  readonly graph: EnsembleGraph;
  readonly namespace: Namespace;
  readonly request: ModelRequest;
  readonly trace: Trace;
  readonly plan: Plan;
}

/** One answer of a step, and the sequence that the steps after it continue. */
type StepResult = Pick<ModelRequest, 'tensors' | 'sequence'>;

interface StepRun {
  readonly step: Step;
  result: StepResult;
  done?: Promise<void>;
}

/** A tensor on its way to a step or to the caller. */
interface Flow {
  /** Absent for an optional input that the caller left out, and for an output that a step did not give. */
  readonly tensor?: RawTensor;
  readonly hasRows: boolean;
  readonly sequence?: SequenceMark;
}

/** One answer of a decoupled step, with which the rest of the ensemble runs once. */
interface Branch {
  readonly parent: EnsembleRun;
  readonly step: Step;
  readonly result: StepResult;
}

/** One request's way through an ensemble. It works back from the wanted outputs, so no other step runs. */
export class EnsembleRun {
  private readonly started: StepRun[] = [];

  constructor(
    private readonly context: RunContext,
    private readonly branch?: Branch,
  ) {
    if (branch) this.started.push({ step: branch.step, result: branch.result });
  }

  /** Emits the wanted outputs: once, or once for each answer of the decoupled steps, in order. */
  async answer(emit: (tensors: readonly RawTensor[]) => void): Promise<void> {
    const { graph, plan } = this.context;
    const first = this.branch ? graph.decoupledSteps.indexOf(this.branch.step) + 1 : 0;
    const step = graph.decoupledSteps.find((candidate, index) => index >= first && plan.steps.has(candidate));
    if (!step) {
      await this.finish(plan.producers);
      emit(this.outputs());
      return;
    }
    let [branches, failure]: [Promise<void>, unknown] = [Promise.resolve(), undefined];
    const onAnswer = (result: StepResult) => {
      // Throwing here ends the step's job, so that its model sees the request as cancelled.
      if (failure) throw failure;
      if (result.tensors.length === 0) return;
      branches = branches.then(() => new EnsembleRun(this.context, { parent: this, step, result }).answer(emit));
      branches.catch((error: unknown) => {
        failure = error;
      });
    };
    await this.runStep(step, onAnswer).finally(() => branches);
  }

  private outputs(): RawTensor[] {
    const { config, request } = this.context;
    const tensors: RawTensor[] = [];
    for (const { name, dims, reshape } of config.output) {
      const tensor =
        request.outputs.includes(name) && arriving(this.flowOf(name), name, config, reshape?.shape ?? dims);
      if (tensor) tensors.push(tensor);
    }
    return tensors;
  }

  /** Runs the steps side by side, each at most once. */
  private finish(steps: readonly Step[]): Promise<unknown> | undefined {
    const waits = steps.map((step) => this.runOf(step).done);
    return waits.length > 1 ? Promise.all(waits) : waits[0];
  }

  private runOf(step: Step): StepRun {
    const known = this.started.find((each) => each.step === step);
    if (known) return known;
    const { branch } = this;
    if (branch && !this.context.graph.dependsOn(step, branch.step)) return branch.parent.runOf(step);
    const run: StepRun = { step, result: { tensors: [], sequence: this.context.request.sequence }, done: undefined };
    this.started.push(run);
    run.done = this.runStep(step, (result) => {
      run.result = result;
    });
    return run;
  }

  /** Its producer must have finished. */
  private flowOf(shared: string): Flow {
    const { graph, config, request } = this.context;
    const source = graph.sources.get(shared);
    const { tensors, sequence } = source ? this.runOf(source.step).result : request;
    const tensor = tensors.find(({ name }) => name === (source?.output ?? shared));
    return { tensor, sequence, hasRows: (source?.step.model.config ?? config).max_batch_size > 0 };
  }

  private async runStep(step: Step, onAnswer: (result: StepResult) => void): Promise<void> {
    const { id, namespace, plan, trace } = this.context;
    const stepPlan = plan.steps.get(step) as StepPlan;
    await this.finish(stepPlan.producers);
    const request = this.requestFor(step, stepPlan);
    try {
      await namespace.call(id, step.model_name, step.model.version, (model) =>
        model.run(request, trace, ({ tensors, parameters = {} }) =>
          onAnswer({ tensors, sequence: sequenceSetBy(parameters, request.sequence) }),
        ),
      );
    } catch (error) {
      throw this.faultOfProducer(step, ServingError.from(error)) ?? error;
    }
  }

  private requestFor({ model: { config } }: Step, { inputs, outputs }: StepPlan): ModelRequest {
    const { graph, request } = this.context;
    let { sequence } = request;
    const tensors: RawTensor[] = [];
    for (const { name, shared, declared } of inputs) {
      const flow = this.flowOf(shared);
      const tensor = arriving(flow, name, config, declared?.dims ?? []);
      const source = tensor || declared?.optional ? undefined : graph.sources.get(shared);
      if (source) {
        throw new ServingError(
          'OUTPUT_INVALID',
          `model ${quote(source.step.model_name)} did not return its output ${quote(source.output)}, which model ${quote(config.name)} needs`,
        );
      }
      if (flow.sequence !== request.sequence) sequence = flow.sequence;
      if (tensor) tensors.push(tensor);
    }
    return withTensors(request, tensors, outputs, sequence);
  }

  /** A step that refuses a tensor because an earlier step broke its own config is not the caller's mistake. */
  private faultOfProducer(step: Step, refusal: ServingError): ServingError | undefined {
    if (refusal.code !== 'INPUT_DATATYPE' && refusal.code !== 'INPUT_SHAPE') return undefined;
    for (const shared of Object.values(step.input_map)) {
      const [producer, { tensor }] = [this.context.graph.sources.get(shared)?.step.model, this.flowOf(shared)];
      const departure = producer && tensor && departureFromConfig(producer.config, tensor);
      if (departure)
        return withCause(
          new ServingError('OUTPUT_INVALID', `${departure}, which model ${quote(step.model_name)} needs`),
          refusal,
        );
    }
    return undefined;
  }
}

/** The tensor under the name, and with the batching, of the model that takes it. */
function arriving(
  { tensor, hasRows }: Flow,
  name: string,
  config: ModelConfig,
  dims: readonly number[],
): RawTensor | undefined {
  if (!tensor) return undefined;
  const shape = adaptBatching(tensor.shape, hasRows, config.max_batch_size > 0, dims);
  return { name, datatype: tensor.datatype, shape, bytes: tensor.bytes };
}

/** A step can put the later ones in a sequence of its choice, by the parameters of its response. */
function sequenceSetBy(
  { sequence_id: id, sequence_start, sequence_end }: Parameters,
  inherited: SequenceMark | undefined,
): SequenceMark | undefined {
  if (id === undefined && sequence_start === undefined && sequence_end === undefined) return inherited;
  const identity =
    id === undefined
      ? inherited
      : { id: typeof id === 'object' ? id.digits : String(id || ''), idIsText: typeof id === 'string' };
  return { id: '', idIsText: false, ...identity, start: sequence_start === true, end: sequence_end === true };
}
