import { type Finding, throwIfAny } from '../base/findings';
import { quote, quoteAll, suggest } from '../base/text';
import { isPipeline } from './pipeline';
import { formatShape, shapesAgree, wireShape } from './shapes';
import { type ConfigSource, NO_SOURCE, type Report, reporterFor } from './source';
import { type EnsembleStep, type ModelConfig, stepsOf, type TensorConfig } from './types';

/** One end of a connection in an ensemble. `tensor` is absent where the model's config does not declare it. */
interface Port {
  readonly label: string;
  /** The path of its field in the ensemble's config, which gives a finding its line. */
  readonly path: string;
  readonly config?: ModelConfig;
  readonly tensor?: TensorConfig;
}

/** Gives a step's complete config. Where that is not known until the step loads, only its connections are checked. */
type ConfigOf = (step: EnsembleStep) => ModelConfig | undefined;

/** Throws unless an ensemble's steps fit together. */
export function checkEnsemble(ensemble: ModelConfig, configOf: ConfigOf): void {
  throwIfAny(ensembleFindings(ensemble, NO_SOURCE, configOf));
}

export function ensembleFindings(ensemble: ModelConfig, source: ConfigSource, configOf: ConfigOf): Finding[] {
  const wiring = new Wiring(ensemble, reporterFor(source, source.file ? '' : `ensemble ${quote(ensemble.name)}: `));
  wiring.check(configOf);
  return wiring.findings;
}

export function stepPath(index: number): string {
  return `ensemble_scheduling.step.${index}`;
}

/** Sorts the steps into an order in which they can run. `stuck` holds those that wait for each other in a cycle. */
export function orderSteps(ensemble: ModelConfig): { ordered: EnsembleStep[]; stuck: readonly EnsembleStep[] } {
  const ordered: EnsembleStep[] = [];
  let stuck = stepsOf(ensemble);
  for (;;) {
    const pending = new Set(stuck.flatMap((step) => Object.values(step.output_map)));
    for (const { name } of ensemble.input) pending.delete(name);
    const ready = stuck.filter((step) => !Object.values(step.input_map).some((name) => pending.has(name)));
    if (ready.length === 0) return { ordered, stuck };
    ordered.push(...ready);
    stuck = stuck.filter((step) => !ready.includes(step));
  }
}

class Wiring {
  readonly findings: Finding[] = [];
  private readonly producers = new Map<string, Port>();

  constructor(
    private readonly ensemble: ModelConfig,
    private readonly report: Report,
  ) {}

  check(configOf: ConfigOf): void {
    const { ensemble } = this;
    const steps = stepsOf(ensemble);
    if (steps.length === 0) {
      this.add('ENSEMBLE_INVALID', 'platform', 'it has no steps', 'add ensemble_scheduling { step [...] }');
      return;
    }
    for (const port of this.ownPorts('input')) this.producers.set(port.tensor.name, port);
    for (const [index, step] of steps.entries()) this.addOutputs(step, stepPath(index), configOf(step));
    for (const [index, step] of steps.entries()) this.checkInputs(step, stepPath(index), configOf(step));
    for (const port of this.ownPorts('output')) this.connect(port.tensor.name, port);

    const { stuck } = orderSteps(ensemble);
    if (!stuck[0]) return;
    const names = quoteAll(stuck.map((step) => step.model_name));
    this.add(
      'ENSEMBLE_CYCLE',
      stepPath(steps.indexOf(stuck[0])),
      `steps ${names} wait for each other`,
      'break the cycle',
    );
  }

  private add(...details: Parameters<Report>): void {
    this.findings.push(this.report(...details));
  }

  /** The ensemble's own tensors, in the shapes that its steps see. */
  private ownPorts(kind: 'input' | 'output'): Required<Port>[] {
    return this.ensemble[kind].map((tensor, index) => ({
      label: `the ensemble's ${kind} ${quote(tensor.name)}`,
      path: `${kind}.${index}`,
      config: this.ensemble,
      tensor: { ...tensor, dims: tensor.reshape?.shape ?? tensor.dims },
    }));
  }

  private portOf(
    step: EnsembleStep,
    at: string,
    config: ModelConfig | undefined,
    kind: 'input' | 'output',
    name: string,
  ): Port {
    const declared: readonly TensorConfig[] | undefined = config?.[kind];
    const [tensor, path] = [declared?.find((candidate) => candidate.name === name), `${at}.${kind}_map.${name}`];
    if (declared && !tensor) {
      this.add(
        'ENSEMBLE_TENSOR_MISSING',
        path,
        `${kind}_map has the key ${quote(name)}, but model ${quote(step.model_name)} has no such ${kind}`,
        declared.some((each) => each.name === step[`${kind}_map`][name])
          ? "swap the key and the value: the key is the step's name for a tensor, and the value the ensemble's"
          : suggest(
              name,
              declared.map((each) => each.name),
            ),
      );
    }
    return { label: `${kind} ${quote(name)} of model ${quote(step.model_name)}`, path, config, tensor };
  }

  private addOutputs(step: EnsembleStep, at: string, config: ModelConfig | undefined): void {
    if (Object.keys(step.output_map).length === 0)
      this.add(
        'ENSEMBLE_INVALID',
        at,
        `step ${quote(step.model_name)} has no output_map`,
        'add one, or remove the step',
      );
    for (const [name, shared] of Object.entries(step.output_map)) {
      const port = this.portOf(step, at, config, 'output', name);
      const other = this.producers.get(shared);
      if (!other) this.producers.set(shared, port);
      else
        this.add(
          'ENSEMBLE_INVALID',
          port.path,
          `tensor ${quote(shared)} comes from both ${other.label} and ${port.label}`,
          'rename one',
        );
    }
  }

  private checkInputs(step: EnsembleStep, at: string, config: ModelConfig | undefined): void {
    const ports = Object.entries(step.input_map).map(
      ([name, shared]) => [shared, this.portOf(step, at, config, 'input', name)] as const,
    );
    for (const [shared, port] of ports) this.connect(shared, port);
    if (!config) return;
    // A misspelt key has already been reported, and would be reported again as the input that it leaves unmapped.
    const unmapped = ports.every(([, port]) => port.tensor)
      ? config.input.filter((input) => !input.optional && !Object.hasOwn(step.input_map, input.name))
      : [];
    for (const { name } of unmapped)
      this.add(
        'ENSEMBLE_TENSOR_MISSING',
        at,
        `model ${quote(config.name)} needs input ${quote(name)}`,
        "add it to the step's input_map",
      );
    const { max_batch_size: most } = this.ensemble;
    if (config.max_batch_size > 0 && config.max_batch_size < most) {
      this.add(
        'ENSEMBLE_BATCH_CONFLICT',
        'max_batch_size',
        `its max_batch_size is ${most}, but that of model ${quote(config.name)} is only ${config.max_batch_size}`,
        'lower the first or raise the second, which is 4 where a config leaves it to be derived',
      );
    }
  }

  private connect(shared: string, to: Port): void {
    const from = this.producers.get(shared);
    if (!from) {
      const choices = suggest(shared, [...this.producers.keys()]);
      this.add(
        'ENSEMBLE_TENSOR_MISSING',
        to.path,
        `nothing produces tensor ${quote(shared)}, which ${to.label} needs`,
        choices,
      );
      return;
    }
    // A pipeline's tensors were matched as it was written, and some of their declarations only stand in for unknown ones.
    if (isPipeline(this.ensemble)) return;
    if (!from.config || !from.tensor || !to.config || !to.tensor) return;
    const conflict = (given: string, taken: string) =>
      `tensor ${quote(shared)} is ${given} as ${from.label}, but ${taken} as ${to.label}`;
    if (from.tensor.data_type !== to.tensor.data_type)
      this.add(
        'ENSEMBLE_TYPE_CONFLICT',
        to.path,
        conflict(from.tensor.data_type, to.tensor.data_type),
        'make them agree',
      );
    // Between a model that batches and one that does not, a batch of one row gains or loses its batch dimension.
    const [given, taken] = [wireShape(from.config, from.tensor), wireShape(to.config, to.tensor)];
    if (!shapesAgree(given, taken) && !shapesAgree(from.tensor.dims, to.tensor.dims))
      this.add('ENSEMBLE_SHAPE_CONFLICT', to.path, conflict(formatShape(given), formatShape(taken)), 'make them agree');
  }
}
