import { ServingError } from '../base/errors';
import { failWith } from '../base/findings';
import type { Environment } from '../base/setting';
import { quote, quoteAll, suggest } from '../base/text';
import { isEnsemble } from '../formats/registry';
import type { ArchiveDescription, ModelDescription } from '../model/description';
import { readSetting, type SettingName, variableOf, variablesSet } from '../settings/settings';
import { readTritonFlags } from '../triton/variables';

/** A setting's value, and what to call its source in a message, as in "defaultModel". */
export interface Sourced<T> {
  readonly value: T;
  readonly source: string;
}

/** The user's settings for which models to load. */
export interface ModelChoice {
  readonly defaultModel?: Sourced<string>;
  readonly preloadModels?: Sourced<readonly string[]>;
  /** The container's environment variables, as far as they are known. */
  readonly variables: Environment;
  /** On a multi-model endpoint, `--load-model` flags in Triton's variables are ignored. */
  readonly isMultiModel?: boolean;
  /** The advice to give when the entry model is ambiguous, such as "set defaultModel". */
  readonly howToChoose: string;
}

export interface Selection {
  readonly entry: ModelDescription;
  /** The models that load with the entry model, without those that `--load-model` flags add. */
  readonly listed: readonly ModelDescription[];
  /** Every model that loads with the entry model. */
  readonly preload: readonly ModelDescription[];
}

/** Reads the choice of models from a container's environment variables. */
export function choiceOfVariables(variables: Environment): ModelChoice {
  const sourced = <T>(value: T | undefined, name: SettingName) =>
    value === undefined ? undefined : { value, source: variablesSet(name, variables)[0] ?? '' };
  return {
    defaultModel: sourced(readSetting('defaultModel', variables), 'defaultModel'),
    preloadModels: sourced(readSetting('preloadModels', variables), 'preloadModels'),
    variables,
    howToChoose: `set ${variableOf('defaultModel')}`,
  };
}

/** Selects the entry model, which receives the endpoint's requests, and the models that load with it. */
export function selectModels(archive: ArchiveDescription, choice: ModelChoice): Selection {
  const { defaultModel, preloadModels, variables } = choice;
  const entry = defaultModel
    ? modelNamed(archive, defaultModel.value, defaultModel.source)
    : entryModel(archive, choice.howToChoose);
  const listed =
    preloadModels?.value.map((name) => modelNamed(archive, name, preloadModels.source)) ??
    modelsCalledBy(archive, entry);
  const flagged = readTritonFlags(choice.isMultiModel ? {} : variables).loadModels.flatMap(({ name, variable }) =>
    name === '*' ? archive.models : modelNamed(archive, name, `--load-model in ${variable}`),
  );
  return { entry, listed, preload: [...listed, ...flagged] };
}

/** Finds a model by name. `subject` says where the name came from, as in "defaultModel". */
export function modelNamed(archive: ArchiveDescription, name: string, subject: string): ModelDescription {
  const model = archive.models.find((candidate) => candidate.name === name);
  if (model) return model;
  // A lone model whose config does not parse has no name to match.
  const [only, ...others] = archive.models;
  if (only && others.length === 0 && !only.backend && only.problem) return only;
  const names = archive.models.map((candidate) => candidate.name);
  return failWith(
    'MODEL_UNKNOWN',
    {},
    `${subject} names ${quote(name)}, which is not in the archive`,
    suggest(name, names),
  );
}

/** The default entry model: the one that the manifest names, or else the only one that no other model calls. */
export function entryModel(archive: ArchiveDescription, howToChoose: string): ModelDescription {
  if (archive.defaultModel !== undefined)
    return modelNamed(archive, archive.defaultModel, "the archive's default model");
  const called = new Set(archive.models.flatMap((model) => model.calls));
  const uncalled = archive.models.filter((model) => !called.has(model.name));
  const [only] = uncalled;
  if (only && uncalled.length === 1) return only;
  const names = (models: readonly ModelDescription[]) => quoteAll(models.map((model) => model.name));
  const tie = only
    ? `nothing calls any of ${names(uncalled)}`
    : `${names(archive.models)} are all called by one another`;
  return failWith('ENTRY_AMBIGUOUS', {}, `cannot tell which model should handle requests: ${tie}`, howToChoose);
}

/** Every model of the archive that `start` calls, directly or through others, nearest first. */
export function modelsCalledBy(archive: ArchiveDescription, start: ModelDescription): ModelDescription[] {
  const reached = new Set([start]);
  for (const model of reached) {
    for (const name of model.calls) for (const called of archive.models) if (called.name === name) reached.add(called);
  }
  return [...reached].slice(1);
}

/** Throws if the checks have already found that a model, or one of its steps, cannot load. */
export function assertLoadable(archive: ArchiveDescription, model: ModelDescription): void {
  if (model.problem) throw ServingError.fromData(model.problem);
  if (!isEnsemble(model)) return;
  for (const name of model.calls) assertLoadable(archive, modelNamed(archive, name, 'a step'));
}
