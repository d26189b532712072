import { checkEnsemble } from '../config/ensemble';
import { type ModelConfig, stepsOf } from '../config/types';
import { ServingError } from '../errors';
import type { Environment } from '../settings';
import { quote, quoteAll, suggest } from '../text';
import { readTritonFlags } from '../triton-variables';
import type { ArchiveDescription, ModelDescription } from './description';

/** Finds a model by name. `subject` says where the name came from, as in "defaultModel". */
export function modelNamed(archive: ArchiveDescription, name: string, subject: string): ModelDescription {
  const model = archive.models.find((candidate) => candidate.name === name);
  if (model) return model;
  // A lone model with a broken config has no name to match.
  const [only] = archive.models;
  if (archive.models.length === 1 && only?.problem) throw ServingError.fromData(only.problem);
  const names = archive.models.map((candidate) => candidate.name);
  throw new ServingError(
    'MODEL_NOT_FOUND',
    `${subject} names ${quote(name)}, which is not in the archive; ${suggest(name, names)}`,
  );
}

/** The model that answers by default: the manifest's, else the one that nothing else calls. */
export function entryModel(archive: ArchiveDescription, howToChoose: string): ModelDescription {
  if (archive.defaultModel !== undefined)
    return modelNamed(archive, archive.defaultModel, "the archive's default model");
  const called = new Set(archive.models.flatMap((model) => model.calls));
  const uncalled = archive.models.filter((model) => !called.has(model.name));
  const [only] = uncalled;
  if (only && uncalled.length === 1) return only;

  // A broken config or a misspelt step leaves other models uncalled, and is then the real cause.
  for (const model of archive.models) assertLoadable(archive, model);
  const names = (models: readonly ModelDescription[]) => quoteAll(models.map((model) => model.name));
  const tie = only
    ? `nothing calls any of ${names(uncalled)}`
    : `${names(archive.models)} are all called by one another`;
  throw new ServingError('DEFAULT_MODEL_AMBIGUOUS', `cannot tell which model should answer: ${tie}; ${howToChoose}`);
}

/** Every model that `start` calls, directly or through others, nearest first. */
export function modelsCalledBy(archive: ArchiveDescription, start: ModelDescription): ModelDescription[] {
  const reached = new Set([start]);
  for (const model of reached) {
    for (const name of model.calls) reached.add(modelNamed(archive, name, `a step of ensemble ${quote(model.name)}`));
  }
  return [...reached].slice(1);
}

/** The models that `--load-model` flags in Triton's variables ask for. */
export function modelsFlagged(archive: ArchiveDescription, environment: Environment): ModelDescription[] {
  return readTritonFlags(environment).loadModels.flatMap(({ name, variable }) =>
    name === '*' ? archive.models : modelNamed(archive, name, `--load-model in ${variable}`),
  );
}

/** Throws what is known, without loading it, to stop a model or one of its steps from loading. */
export function assertLoadable(
  archive: ArchiveDescription,
  model: ModelDescription,
  path: readonly string[] = [],
): void {
  if (model.problem) throw ServingError.fromData(model.problem);
  if (model.backend !== 'ensemble') return;
  if (path.includes(model.name)) {
    throw new ServingError(
      'ENSEMBLE_INVALID',
      `an ensemble is a step of itself: ${[...path, model.name].join(' -> ')}`,
    );
  }
  const stepModel = (name: string) => modelNamed(archive, name, `a step of ensemble ${quote(model.name)}`);
  for (const step of stepsOf(model.config)) assertLoadable(archive, stepModel(step.model_name), [...path, model.name]);
  checkEnsemble(model.config, (step) => finalConfig(stepModel(step.model_name)));
}

/** A config that loading cannot add to. These two backends may derive tensors and a batch size from the model. */
function finalConfig(model: ModelDescription): ModelConfig | undefined {
  return model.backend === 'onnxruntime' || model.backend === 'python' ? undefined : model.config;
}
