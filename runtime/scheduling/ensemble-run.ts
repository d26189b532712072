import type { EnsembleStep } from '../../core/config/types';
import { ServingError } from '../../core/errors';
import { quote } from '../../core/text';
import type { ModelRequest } from '../tensors/inference';
import type { RawTensor } from '../tensors/tensor';
import { departureFromConfig } from './check-tensors';
import type { Model, Trace } from './model';

export interface Step extends EnsembleStep {
  readonly model: Model;
}

/** Where a tensor of the ensemble comes from. */
export interface Source {
  readonly step: Step;
  readonly output: string;
}

/** One request's way through an ensemble. It works back from the wanted outputs, so no other step runs. */
export class EnsembleRun {
  /** For each step that runs, the outputs that are needed of it. */
  private readonly needed = new Map<Step, Set<string>>();
  private readonly results = new Map<Step, Promise<RawTensor[]>>();

  constructor(
    private readonly sources: ReadonlyMap<string, Source>,
    private readonly request: ModelRequest,
    private readonly trace: Trace,
  ) {
    const wanted = new Set(request.outputs);
    for (const shared of wanted) {
      const source = sources.get(shared);
      if (!source) continue;
      this.needed.set(source.step, (this.needed.get(source.step) ?? new Set<string>()).add(source.output));
      for (const input of Object.values(source.step.input_map)) wanted.add(input);
    }
  }

  outputs(): Promise<RawTensor[]> {
    return Promise.all(
      this.request.outputs.map(async (name) => {
        const tensor = await this.tensorNamed(name);
        if (!tensor) throw this.notProduced(name);
        return { ...tensor, name };
      }),
    );
  }

  /** Undefined for an optional input that the caller left out, and for an output that a step did not give. */
  private async tensorNamed(shared: string): Promise<RawTensor | undefined> {
    const source = this.sources.get(shared);
    if (!source) return this.request.tensors.find((tensor) => tensor.name === shared);
    const result = this.results.get(source.step) ?? this.runStep(source.step);
    this.results.set(source.step, result);
    return (await result).find((tensor) => tensor.name === source.output);
  }

  private async runStep(step: Step): Promise<RawTensor[]> {
    const inputs = await Promise.all(
      Object.entries(step.input_map).map(async ([name, shared]) => {
        const tensor = await this.tensorNamed(shared);
        const isOptional = () => step.model.config.input.some((input) => input.name === name && input.optional);
        if (!tensor && this.sources.has(shared) && !isOptional()) throw this.notProduced(shared);
        return tensor ? [{ ...tensor, name }] : [];
      }),
    );
    const request = { ...this.request, tensors: inputs.flat(), outputs: [...(this.needed.get(step) ?? [])] };
    return step.model.infer(request, this.trace).catch(async (error: unknown) => {
      throw (await this.faultOfProducer(step, ServingError.from(error))) ?? error;
    });
  }

  /** A step that refuses a tensor because an earlier step broke its own config is not the caller's mistake. */
  private async faultOfProducer(step: Step, refusal: ServingError): Promise<ServingError | undefined> {
    if (refusal.code !== 'INPUT_DATATYPE' && refusal.code !== 'INPUT_SHAPE') return undefined;
    for (const shared of Object.values(step.input_map)) {
      const [producer, tensor] = [this.sources.get(shared)?.step.model, await this.tensorNamed(shared)];
      const departure = producer && tensor && departureFromConfig(producer.config, tensor);
      if (departure)
        return new ServingError('OUTPUT_INVALID', `${departure}, which model ${quote(step.model_name)} needs`);
    }
    return undefined;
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
