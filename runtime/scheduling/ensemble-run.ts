import { adaptBatching } from '../../core/config/shapes';
import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest, Parameters, SequenceMark } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { departureFromConfig } from './check-tensors';
import type { EnsembleGraph, Step } from './ensemble-graph';
import type { ModelId, Namespace, Trace } from './model';

export interface RunContext {
  readonly id: ModelId;
  readonly config: ModelConfig;
  readonly graph: EnsembleGraph;
  readonly namespace: Namespace;
  readonly request: ModelRequest;
  readonly trace: Trace;
  /** For each step that runs, the outputs that are needed of it. */
  readonly needed: ReadonlyMap<Step, ReadonlySet<string>>;
}

/** One answer of a step, and the sequence that the steps after it continue. */
type StepResult = Pick<ModelRequest, 'tensors' | 'sequence'>;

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
  private readonly results = new Map<Step, Promise<StepResult>>();

  constructor(
    private readonly context: RunContext,
    private readonly branch?: Branch,
  ) {}

  /** Emits the wanted outputs: once, or once for each answer of the decoupled steps, in order. */
  async answer(emit: (tensors: readonly RawTensor[]) => void): Promise<void> {
    const { graph, needed } = this.context;
    const later = graph.decoupledSteps.slice(this.branch ? graph.decoupledSteps.indexOf(this.branch.step) + 1 : 0);
    const step = later.find((candidate) => needed.has(candidate));
    if (!step) {
      emit(await this.outputs());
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

  private async outputs(): Promise<RawTensor[]> {
    const { config, request } = this.context;
    const outputs = config.output
      .filter(({ name }) => request.outputs.includes(name))
      .map(async ({ name, dims, reshape }) => arriving(await this.flowOf(name), name, config, reshape?.shape ?? dims));
    return (await Promise.all(outputs)).flat();
  }

  private async flowOf(shared: string): Promise<Flow> {
    const { graph, config, request } = this.context;
    const source = graph.sources.get(shared);
    const { tensors, sequence } = source ? await this.resultOf(source.step) : request;
    const tensor = tensors.find(({ name }) => name === (source?.output ?? shared));
    return { tensor, sequence, hasRows: (source?.step.model.config ?? config).max_batch_size > 0 };
  }

  private async resultOf(step: Step): Promise<StepResult> {
    const { branch } = this;
    if (branch?.step === step) return branch.result;
    if (branch && !this.context.graph.dependsOn(step, branch.step)) return branch.parent.resultOf(step);
    const result =
      this.results.get(step) ??
      new Promise<StepResult>((resolve, reject) =>
        this.runStep(step, resolve).then(() => resolve({ tensors: [] }), reject),
      );
    this.results.set(step, result);
    return result;
  }

  private async runStep(step: Step, onAnswer: (result: StepResult) => void): Promise<void> {
    const { id, namespace, trace } = this.context;
    const request = await this.requestFor(step);
    try {
      await namespace.call(id, step.model_name, step.model.version, (model) =>
        model.run(request, trace, ({ tensors, parameters = {} }) =>
          onAnswer({ tensors, sequence: sequenceSetBy(parameters, request.sequence) }),
        ),
      );
    } catch (error) {
      throw (await this.faultOfProducer(step, ServingError.from(error))) ?? error;
    }
  }

  private async requestFor(step: Step): Promise<ModelRequest> {
    const { graph, needed, request } = this.context;
    const { config } = step.model;
    let { sequence } = request;
    const inputs = Object.entries(step.input_map).map(async ([name, shared]) => {
      const flow = await this.flowOf(shared);
      const [input, source] = [config.input.find((candidate) => candidate.name === name), graph.sources.get(shared)];
      if (!flow.tensor && source && !input?.optional) {
        throw new ServingError(
          'OUTPUT_INVALID',
          `model ${quote(source.step.model_name)} did not return its output ${quote(source.output)}, which model ${quote(config.name)} needs`,
        );
      }
      if (flow.sequence !== request.sequence) sequence = flow.sequence;
      return arriving(flow, name, config, input?.dims ?? []);
    });
    const tensors = (await Promise.all(inputs)).flat();
    return { ...request, tensors, sequence, outputs: [...(needed.get(step) ?? [])] };
  }

  /** A step that refuses a tensor because an earlier step broke its own config is not the caller's mistake. */
  private async faultOfProducer(step: Step, refusal: ServingError): Promise<ServingError | undefined> {
    if (refusal.code !== 'INPUT_DATATYPE' && refusal.code !== 'INPUT_SHAPE') return undefined;
    for (const shared of Object.values(step.input_map)) {
      const [producer, tensor] = [
        this.context.graph.sources.get(shared)?.step.model,
        (await this.flowOf(shared)).tensor,
      ];
      const departure = producer && tensor && departureFromConfig(producer.config, tensor);
      if (departure)
        return new ServingError('OUTPUT_INVALID', `${departure}, which model ${quote(step.model_name)} needs`);
    }
    return undefined;
  }
}

/** The tensor under the name, and with the batching, of the model that takes it. Empty if it is absent. */
function arriving({ tensor, hasRows }: Flow, name: string, config: ModelConfig, dims: readonly number[]): RawTensor[] {
  return tensor
    ? [{ ...tensor, name, shape: adaptBatching(tensor.shape, hasRows, config.max_batch_size > 0, dims) }]
    : [];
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
