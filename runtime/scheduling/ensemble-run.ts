import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { departureFromConfig } from './check-tensors';
import type { EnsembleGraph, Step } from './ensemble-graph';
import type { Namespace, Trace } from './model';

type Tensors = readonly RawTensor[];

export interface RunContext {
  readonly graph: EnsembleGraph;
  readonly namespace: Namespace;
  readonly request: ModelRequest;
  readonly trace: Trace;
  /** For each step that runs, the outputs that are needed of it. */
  readonly needed: ReadonlyMap<Step, ReadonlySet<string>>;
}

/** One answer of a decoupled step, with which the rest of the ensemble runs once. */
interface Branch {
  readonly parent: EnsembleRun;
  readonly step: Step;
  readonly tensors: Tensors;
}

/** One request's way through an ensemble. It works back from the wanted outputs, so no other step runs. */
export class EnsembleRun {
  private readonly results = new Map<Step, Promise<Tensors>>();

  constructor(
    private readonly context: RunContext,
    private readonly branch?: Branch,
  ) {}

  /** Emits the wanted outputs: once, or once for each answer of the decoupled steps, in order. */
  async answer(emit: (tensors: Tensors) => void): Promise<void> {
    const { graph, needed, request } = this.context;
    const later = graph.decoupledSteps.slice(this.branch ? graph.decoupledSteps.indexOf(this.branch.step) + 1 : 0);
    const step = later.find((candidate) => needed.has(candidate));
    if (!step) {
      emit(await Promise.all(request.outputs.map((name) => this.output(name))));
      return;
    }
    let [branches, failure]: [Promise<void>, unknown] = [Promise.resolve(), undefined];
    const onAnswer = (tensors: Tensors) => {
      // Throwing here ends the step's job, so that its model sees the request as cancelled.
      if (failure) throw failure;
      if (tensors.length === 0) return;
      branches = branches.then(() => new EnsembleRun(this.context, { parent: this, step, tensors }).answer(emit));
      branches.catch((error: unknown) => {
        failure = error;
      });
    };
    await this.runStep(step, onAnswer).finally(() => branches);
  }

  private async output(name: string): Promise<RawTensor> {
    const tensor = await this.tensorNamed(name);
    if (!tensor) throw this.notProduced(name);
    return { ...tensor, name };
  }

  /** Undefined for an optional input that the caller left out, and for an output that a step did not give. */
  private async tensorNamed(shared: string): Promise<RawTensor | undefined> {
    const source = this.context.graph.sources.get(shared);
    const tensors = source ? await this.resultOf(source.step) : this.context.request.tensors;
    return tensors.find((tensor) => tensor.name === (source?.output ?? shared));
  }

  private async resultOf(step: Step): Promise<Tensors> {
    const { branch } = this;
    if (branch?.step === step) return branch.tensors;
    if (branch && !this.context.graph.dependsOn(step, branch.step)) return branch.parent.resultOf(step);
    const result =
      this.results.get(step) ??
      new Promise<Tensors>((resolve, reject) => this.runStep(step, resolve).then(() => resolve([]), reject));
    this.results.set(step, result);
    return result;
  }

  private async runStep(step: Step, onAnswer: (tensors: Tensors) => void): Promise<void> {
    const { graph, namespace, needed, trace } = this.context;
    const inputs = await Promise.all(
      Object.entries(step.input_map).map(async ([name, shared]) => {
        const tensor = await this.tensorNamed(shared);
        const isOptional = () => step.model.config.input.some((input) => input.name === name && input.optional);
        if (!tensor && graph.sources.has(shared) && !isOptional()) throw this.notProduced(shared);
        return tensor ? [{ ...tensor, name }] : [];
      }),
    );
    const request = { ...this.context.request, tensors: inputs.flat(), outputs: [...(needed.get(step) ?? [])] };
    try {
      await namespace.calling(graph.name, step.model_name, () =>
        step.model.run(request, trace, ({ tensors }) => onAnswer(tensors)),
      );
    } catch (error) {
      throw (await this.faultOfProducer(step, ServingError.from(error))) ?? error;
    }
  }

  /** A step that refuses a tensor because an earlier step broke its own config is not the caller's mistake. */
  private async faultOfProducer(step: Step, refusal: ServingError): Promise<ServingError | undefined> {
    if (refusal.code !== 'INPUT_DATATYPE' && refusal.code !== 'INPUT_SHAPE') return undefined;
    for (const shared of Object.values(step.input_map)) {
      const [producer, tensor] = [this.context.graph.sources.get(shared)?.step.model, await this.tensorNamed(shared)];
      const departure = producer && tensor && departureFromConfig(producer.config, tensor);
      if (departure)
        return new ServingError('OUTPUT_INVALID', `${departure}, which model ${quote(step.model_name)} needs`);
    }
    return undefined;
  }

  private notProduced(shared: string): ServingError {
    const source = this.context.graph.sources.get(shared);
    if (!source)
      return new ServingError('INPUT_MISSING', `output ${quote(shared)} passes on an input that the request lacks`);
    return new ServingError(
      'OUTPUT_INVALID',
      `model ${quote(source.step.model_name)} did not return its output ${quote(source.output)}`,
    );
  }
}
