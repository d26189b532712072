// Checks that the models which a model calls, from its code or as an ensemble's steps, are in the archive and fit it.

import { type Finding, finding } from '../base/findings';
import { quote, suggest } from '../base/text';
import { ensembleFindings, stepPath } from '../config/ensemble';
import { reporterFor } from '../config/source';
import { type EnsembleStep, stepsOf } from '../config/types';
import { isEnsemble } from '../formats/registry';
import type { ModelDescription } from '../model/description';

export function* callFindings(model: ModelDescription, models: readonly ModelDescription[]): Generator<Finding> {
  const named = (name: string) => models.find((each) => each.name === name);
  const choicesFor = (name: string) => {
    if (named(name.trim())) return `remove the white space around ${quote(name.trim())}`;
    return suggest(
      name,
      models.flatMap((each) => (each === model ? [] : each.name)),
    );
  };
  for (const { name, isCertain, ...place } of model.code?.targets ?? []) {
    if (named(name)) continue;
    yield finding(
      'CALL_TARGET_UNKNOWN',
      place,
      `it calls model ${quote(name)}, which is not in the archive`,
      choicesFor(name),
      isCertain ? 'error' : 'warning',
    );
  }
  if (!isEnsemble(model)) return;

  const report = reporterFor(model.source);
  const versionOf = ({ model_name, model_version }: EnsembleStep) =>
    named(model_name)?.versions.findLast(({ version }) => model_version <= 0 || version === model_version);
  for (const [index, step] of stepsOf(model.config).entries()) {
    const [name, target] = [step.model_name, named(step.model_name)];
    if (!target) {
      yield report(
        'STEP_UNKNOWN',
        `${stepPath(index)}.model_name`,
        `a step names ${quote(name)}, which is not in the archive`,
        choicesFor(name),
      );
    } else if (target.versions.length > 0 && !versionOf(step)) {
      yield report(
        'STEP_UNKNOWN',
        `${stepPath(index)}.model_version`,
        `a step asks for version ${step.model_version} of ${quote(name)}, which serves ${target.versions.map((each) => each.version).join(', ')}`,
        "write -1 for the newest, or change that model's version_policy",
      );
    }
    const cycle = target && pathBack(target, model, named, new Set());
    if (cycle) {
      const path = [model.name, ...cycle].join(' -> ');
      yield report(
        'ENSEMBLE_CYCLE',
        `${stepPath(index)}.model_name`,
        `an ensemble is a step of itself: ${path}`,
        'break the cycle',
      );
    }
  }
  yield* ensembleFindings(model.config, model.source, (step) => versionOf(step)?.config);
}

function pathBack(
  from: ModelDescription,
  to: ModelDescription,
  named: (name: string) => ModelDescription | undefined,
  visited: Set<ModelDescription>,
): string[] | undefined {
  if (from === to) return [to.name];
  if (!isEnsemble(from) || visited.has(from)) return undefined;
  visited.add(from);
  for (const next of from.calls.flatMap((name) => named(name) ?? [])) {
    const rest = pathBack(next, to, named, visited);
    if (rest) return [from.name, ...rest];
  }
  return undefined;
}
