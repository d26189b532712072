import { ServingError } from '../errors';
import { quote, quoteAll, suggest } from '../text';
import { formatShape, shapesAgree, wireShape } from './shapes';
import { type EnsembleStep, type ModelConfig, stepsOf, type TensorConfig } from './types';

/** One end of a connection in an ensemble. `tensor` is absent where the model's config does not declare it. */
interface Port {
  readonly label: string;
  readonly config?: ModelConfig;
  readonly tensor?: TensorConfig;
}

/**
 * Checks how an ensemble is wired. `configOf` gives a step's complete config, or undefined where that is not known
 * until the model loads; such a step is checked for its connections alone.
 */
export function checkEnsemble(ensemble: ModelConfig, configOf: (step: EnsembleStep) => ModelConfig | undefined): void {
  try {
    if (stepsOf(ensemble).length === 0) throw invalid('it has no steps; add ensemble_scheduling { step [...] }');
    const producers = findProducers(ensemble, configOf);
    for (const step of stepsOf(ensemble)) checkStepInputs(ensemble, step, configOf(step), producers);
    for (const tensor of ensemble.output) {
      connect(tensor.name, producers, ownPort(ensemble, 'output', tensor));
    }
    checkNoCycle(ensemble);
  } catch (error) {
    throw ServingError.from(error).within(`ensemble ${quote(ensemble.name)}`);
  }
}

function invalid(message: string): ServingError {
  return new ServingError('ENSEMBLE_INVALID', message);
}

function portOf(step: EnsembleStep, config: ModelConfig | undefined, kind: 'input' | 'output', name: string): Port {
  const declared: readonly TensorConfig[] | undefined = config?.[kind];
  const tensor = declared?.find((candidate) => candidate.name === name);
  if (declared && !tensor) {
    const names = declared.map((candidate) => candidate.name);
    throw invalid(
      `${kind}_map has the key ${quote(name)}, but model ${quote(step.model_name)} has no such ${kind}; ` +
        suggest(name, names),
    );
  }
  return { label: `${kind} ${quote(name)} of model ${quote(step.model_name)}`, config, tensor };
}

function findProducers(
  ensemble: ModelConfig,
  configOf: (step: EnsembleStep) => ModelConfig | undefined,
): Map<string, Port> {
  const producers = new Map<string, Port>();
  for (const tensor of ensemble.input) {
    producers.set(tensor.name, ownPort(ensemble, 'input', tensor));
  }
  for (const step of stepsOf(ensemble)) {
    if (Object.keys(step.output_map).length === 0) throw invalid(`step ${quote(step.model_name)} has no output_map`);
    for (const [name, shared] of Object.entries(step.output_map)) {
      const port = portOf(step, configOf(step), 'output', name);
      const other = producers.get(shared);
      if (other) throw invalid(`tensor ${quote(shared)} comes from both ${other.label} and ${port.label}; rename one`);
      producers.set(shared, port);
    }
  }
  return producers;
}

function checkStepInputs(
  ensemble: ModelConfig,
  step: EnsembleStep,
  config: ModelConfig | undefined,
  producers: ReadonlyMap<string, Port>,
): void {
  for (const [name, shared] of Object.entries(step.input_map)) {
    connect(shared, producers, portOf(step, config, 'input', name));
  }
  if (!config) return;
  const unmapped = config.input.find((input) => !input.optional && !Object.hasOwn(step.input_map, input.name));
  if (unmapped) {
    throw invalid(`model ${quote(config.name)} needs input ${quote(unmapped.name)}; add it to the step's input_map`);
  }
  if (config.max_batch_size > 0 && config.max_batch_size < ensemble.max_batch_size) {
    throw invalid(
      `its max_batch_size is ${ensemble.max_batch_size}, but that of model ${quote(config.name)} is only ` +
        `${config.max_batch_size}; lower the first or raise the second`,
    );
  }
}

function connect(shared: string, producers: ReadonlyMap<string, Port>, to: Port): void {
  const from = producers.get(shared);
  if (!from) {
    const choices = suggest(shared, [...producers.keys()]);
    throw invalid(`nothing produces tensor ${quote(shared)}, which ${to.label} needs; ${choices}`);
  }
  if (!from.config || !from.tensor || !to.config || !to.tensor) return;
  const conflict = (given: string, taken: string) =>
    invalid(`tensor ${quote(shared)} is ${given} as ${from.label}, but ${taken} as ${to.label}; make them agree`);
  if (from.tensor.data_type !== to.tensor.data_type) throw conflict(from.tensor.data_type, to.tensor.data_type);
  // Between a model that batches and one that does not, a batch of one row gains or loses its batch dimension.
  const [given, taken] = [wireShape(from.config, from.tensor), wireShape(to.config, to.tensor)];
  if (!shapesAgree(given, taken) && !shapesAgree(from.tensor.dims, to.tensor.dims)) {
    throw conflict(formatShape(given), formatShape(taken));
  }
}

/** One of the ensemble's own tensors, in the shape that its steps see. */
function ownPort(ensemble: ModelConfig, kind: 'input' | 'output', tensor: TensorConfig): Port {
  const dims = tensor.reshape?.shape ?? tensor.dims;
  return { label: `the ensemble's ${kind} ${quote(tensor.name)}`, config: ensemble, tensor: { ...tensor, dims } };
}

function checkNoCycle(ensemble: ModelConfig): void {
  const available = new Set(ensemble.input.map((input) => input.name));
  let waiting = stepsOf(ensemble);
  while (waiting.length > 0) {
    const ready = waiting.filter((step) => Object.values(step.input_map).every((name) => available.has(name)));
    if (ready.length === 0) {
      throw invalid(`steps ${quoteAll(waiting.map((step) => step.model_name))} wait for each other; break the cycle`);
    }
    for (const name of ready.flatMap((step) => Object.values(step.output_map))) available.add(name);
    waiting = waiting.filter((step) => !ready.includes(step));
  }
}
