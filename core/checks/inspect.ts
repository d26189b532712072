import type { ArchiveDescription, ModelDescription, ModelVersion } from '../archive/description';
import type { ModelFiles } from '../archive/files';
import { traitsOf } from '../backends';
import { configFindings } from '../config/validate';
import { type Finding, FindingError, stopsLoad } from '../findings';
import { tensorrtPackageVersion } from '../gpu/tensorrt-releases';
import type { PythonNeeds } from '../python/needs';
import { callFindings } from './calls';
import { contentFindings, namedFileFindings, pointerFindings } from './files';
import { handlerFindings, strayScriptFindings } from './handlers';
import { inspectSavedModel, inspectVersion } from './model-file';
import { repairsOf } from './repairs';

/** Runs every check that needs only the archive's files, on the models that a layout gave. */
export function inspectModels(
  files: ModelFiles,
  top: string,
  described: readonly ModelDescription[],
): ArchiveDescription {
  const inspected = described.map((model) => inspectModel(files, model));
  const models = inspected.map((model) => {
    const findings = [...model.findings, ...callFindings(model, inspected)];
    const [first, ...others] = findings.filter(stopsLoad);
    return { ...model, findings, problem: first && new FindingError(first, ...others).toData() };
  });
  return { top, models, findings: [...strayScriptFindings(files, top, models), ...repairsOf(files, top, models)] };
}

function inspectModel(files: ModelFiles, model: ModelDescription): ModelDescription {
  // Its config did not parse.
  if (model.versions.length === 0 && !model.backend) return model;
  const findings: Finding[] = [...model.findings, ...(model.python?.requirements.findings ?? [])];
  const versions = model.versions.map((version) => {
    const [inspected, found] = model.handler
      ? [version, version.file ? contentFindings(files, version.file) : []]
      : inspectVersion(files, model, version);
    findings.push(...found);
    return inspected;
  });
  const savedModels = model.handler?.savedModels?.map((saved) => {
    const [signature, found] = model.backend === 'tensorflow_serving' ? inspectSavedModel(files, saved.directory) : [];
    findings.push(...(found ?? []));
    return { ...saved, signature };
  });

  const complete = versions.at(-1)?.config;
  if (!model.handler) findings.push(...configFindings(complete ?? model.config, model.source, complete !== undefined));
  findings.push(...namedFileFindings(files, model), ...handlerFindings(files, model));
  if (traitsOf(model.backend).runsCode && model.backend !== 'tensorflow_handler')
    findings.push(
      ...pointerFindings(files, model).filter(({ file }) => !findings.some((other) => other.file === file)),
    );
  const python = model.python && withPlanVersion(model.python, versions);
  return { ...model, versions, findings, python, handler: model.handler && { ...model.handler, savedModels } };
}

/** A plan's environment gets the TensorRT that built it. */
function withPlanVersion(needs: PythonNeeds, versions: readonly ModelVersion[]): PythonNeeds {
  const builtWith = versions.at(-1)?.plan?.builtWith;
  const version = builtWith && tensorrtPackageVersion(builtWith);
  if (!version) return needs;
  return { ...needs, packages: needs.packages.map((name) => (name === 'tensorrt' ? `${name}==${version}` : name)) };
}
