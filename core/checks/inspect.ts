import { FindingError, stopsLoad } from '../base/findings';
import { configFindings } from '../config/validate';
import type { ModelFiles } from '../files/model-files';
import { formatOf } from '../formats/registry';
import type { ArchiveDescription, ModelDescription } from '../model/description';
import { withFindings } from '../model/inspect-versions';
import { withProvenance } from '../provenance/provenance';
import type { Choices } from '../python/framework-version';
import { callFindings } from './calls';
import { namedFileFindings, pointerFindings, unparsedFindings } from './files';
import { hookFindings, strayScriptFindings, unusedCodeFindings } from './hooks';
import { repairsOf } from './repairs';

/** Runs every check that needs only the archive's files, on the models that a layout gave. */
export function inspectModels(
  files: ModelFiles,
  top: string,
  described: readonly ModelDescription[],
  choices: Choices,
): ArchiveDescription {
  const inspected = described.map((model) => withProvenance(files, inspectModel(files, model), choices));
  const models = inspected.map((model) => {
    const findings = [...model.findings, ...callFindings(model, inspected)];
    const [first, ...others] = findings.filter(stopsLoad);
    return { ...model, findings, problem: first && new FindingError(first, ...others).toData() };
  });
  const unused = [...strayScriptFindings(files, top, models), ...unusedCodeFindings(files, models)];
  return { top, models, findings: [...unused, ...repairsOf(files, top, models)] };
}

function inspectModel(files: ModelFiles, described: ModelDescription): ModelDescription {
  // With no backend, the config did not parse or could not be used, and further findings would only follow from that.
  if (!described.backend) return described;
  const format = formatOf(described);
  const model = format.inspect(files, withFindings(described, described.python?.requirements.findings ?? []));
  const complete = model.versions.at(-1)?.config;
  const findings = [
    ...model.findings,
    ...(format.takes === 'tensors'
      ? configFindings(complete ?? model.config, model.source, complete !== undefined)
      : []),
    ...namedFileFindings(files, model),
    ...hookFindings(files, model),
    ...unparsedFindings(files, model),
  ];
  // Code may read any of its model's files, so each is checked, unless a finding names it already.
  const pointers = format.runsCode ? pointerFindings(files, model) : [];
  return {
    ...model,
    findings: [...findings, ...pointers.filter(({ file }) => !findings.some((other) => other.file === file))],
  };
}
