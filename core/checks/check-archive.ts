// The checks that synthesis and the container share. They need only an archive's description, and not its files.

import { type Finding, findingsOf, isError, placeOf, stopsLoad, throwIfAny } from '../base/findings';
import { compareText } from '../base/text';
import { formatOf, isEnsemble } from '../formats/registry';
import type { ArchiveDescription, ModelDescription } from '../model/description';
import type { VersionTarget } from '../model/format';
import { type ModelChoice, modelsCalledBy, type Selection, selectModels } from '../serving/call-graph';
import { importFindings } from './imports';

const ORDER = ['error', 'warning', 'info'];

/** A mistake of these kinds leaves a model uncalled, and is then the real reason why the entry model is ambiguous. */
const HIDES_CALLS = /^(CONFIG_(SYNTAX|UNKNOWN_FIELD|PLACEHOLDER)|STEP_UNKNOWN|CALL_TARGET_UNKNOWN|ENSEMBLE_CYCLE)$/;

/** Selects the entry model. If that fails, the findings say why, unless a model's own finding is the real cause. */
export function trySelect(
  archive: ArchiveDescription,
  choice: ModelChoice,
): { selection?: Selection; findings: Finding[] } {
  try {
    return { selection: selectModels(archive, choice), findings: [] };
  } catch (error) {
    const isExplained = archive.models.some((model) => model.findings.some(({ code }) => HIDES_CALLS.test(code)));
    return { findings: findingsOf(error).filter(({ code }) => code === 'MODEL_UNKNOWN' || !isExplained) };
  }
}

/** Checks that the framework version which will serve a model can load it. */
export function versionFindings(model: ModelDescription, target: VersionTarget): Finding[] {
  return [...(formatOf(model).checkVersions?.(model, target) ?? [])];
}

/** Tells the runtime what to load. It throws if a model that must load at startup has a finding that stops it. */
export function selectOrThrow(archive: ArchiveDescription, choice: ModelChoice): Selection {
  const { findings, selection } = trySelect(archive, choice);
  if (!selection) {
    // With no entry model, any of the archive's errors may be the cause.
    const ofModels = archive.models.flatMap((model) => [
      ...model.findings,
      ...importFindings(model, [], choice.variables),
      ...versionFindings(model, {}),
    ]);
    throwIfAny(sortFindings([...archive.findings, ...findings, ...ofModels]).filter(isError));
    return selectModels(archive, choice);
  }
  const loading = new Set([selection.entry, ...selection.preload]);
  for (const model of loading)
    for (const step of isEnsemble(model) ? modelsCalledBy(archive, model) : [])
      if (model.calls.includes(step.name)) loading.add(step);
  throwIfAny(sortFindings([...loading].flatMap((model) => model.findings.filter(stopsLoad))));
  return selection;
}

/** Sorts findings by severity, file and line. It also drops duplicates, which arise when models share a file. */
export function sortFindings(findings: readonly Finding[]): Finding[] {
  const sorted = findings.toSorted(
    (a, b) =>
      ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity) ||
      compareText(a.file ?? '', b.file ?? '') ||
      (a.line ?? 0) - (b.line ?? 0),
  );
  return [...new Map(sorted.map((each) => [`${placeOf(each)} ${each.message}`, each])).values()];
}
