// The checks that depend on how an archive is deployed. They need only its description.
import { type ModelChoice, modelsCalledBy, type Selection, selectModels } from '../archive/call-graph';
import type { ArchiveDescription } from '../archive/description';
import type { AwsContainer } from '../aws-containers/container';
import { type Finding, findingsOf, isError, placeOf, stopsLoad, throwIfAny } from '../findings';
import type { Choices } from '../python/framework-version';
import { readSettings, variableOf } from '../settings';
import { compareText, quote } from '../text';
import { awsContainerFindings, forAwsContainer } from './aws-container';
import { cudaConflictFindings, type GpuTarget, gpuSupportFindings, gpuUserOf } from './gpu-stack';
import { importFindings } from './imports';
import { type Instance, instanceFindings } from './instance';
import { payloadFindings } from './payload';
import { planFindings } from './tensorrt';

/** How an archive is to be served. It is plain data. */
export interface Deployment extends ModelChoice, Choices {
  /** Set where only a deployment can tell which model answers. */
  readonly isEntryUnknown?: boolean;
  readonly instance?: Instance;
  /** Set where it is served by a CUDA image whose build is known. */
  readonly gpu?: GpuTarget;
  /** Set for an image of ours that the user has built, whose packages cannot be seen. */
  readonly isPrebuilt?: boolean;
  /** Set where it is not the bundled runtime that serves it. */
  readonly container?: AwsContainer;
  /** Requests and answers then go through S3, and may be large. */
  readonly isAsync?: boolean;
}

export interface Verdict {
  /** Errors first, and each kind in the order of its files and lines. */
  readonly findings: readonly Finding[];
  /** Undefined if no model can be named as the one that answers. */
  readonly selection?: Selection;
}

const ORDER = ['error', 'warning', 'info'];

/** A mistake of these kinds leaves a model uncalled, and is then the real cause of a tie. */
const HIDES_CALLS = /^(CONFIG_(SYNTAX|UNKNOWN_FIELD|PLACEHOLDER)|STEP_UNKNOWN|CALL_TARGET_UNKNOWN|ENSEMBLE_CYCLE)$/;

export function preflight(archive: ArchiveDescription, deployment: Deployment): Verdict {
  const { instance, requirements = [], container, isAsync, gpu } = deployment;
  const findings = [...archive.findings];
  let selection: Selection | undefined;
  try {
    selection = deployment.isEntryUnknown ? undefined : selectModels(archive, deployment);
  } catch (error) {
    const isExplained = archive.models.some((model) => model.findings.some(({ code }) => HIDES_CALLS.test(code)));
    findings.push(...findingsOf(error).filter(({ code }) => code === 'MODEL_UNKNOWN' || !isExplained));
  }

  const started = selection && [selection.entry, ...selection.preload];
  const needed = new Set(started?.flatMap((model) => [model, ...modelsCalledBy(archive, model)]) ?? archive.models);
  const hasOwnPackages = !container && (deployment.isPrebuilt || variableOf('python') in deployment.variables);
  for (const model of archive.models) {
    const own = [
      ...model.findings,
      ...importFindings(model, requirements, deployment.variables),
      ...[...planFindings(model, deployment, container)].map((each) =>
        hasOwnPackages && isError(each) ? { ...each, severity: 'warning' as const } : each,
      ),
      ...(gpu ? gpuSupportFindings(gpuUserOf(model), gpu) : []),
    ];
    const found = container ? own.flatMap((each) => forAwsContainer(each, container)) : own;
    findings.push(...(needed.has(model) ? found : found.map((each) => asUnneeded(each, model.name))));
    if (gpu) findings.push(...cudaConflictFindings(gpuUserOf(model), gpu));
  }
  if (container) findings.push(...awsContainerFindings(archive, container, selection));
  if (selection && !selection.entry.handler && !isAsync) findings.push(...payloadFindings(selection.entry));
  if (instance)
    findings.push(...instanceFindings(instance, [...needed], readSettings(deployment.variables), requirements));
  return { findings: sortFindings(findings), selection };
}

/** For the runtime: what to load, unless a model that must load at start has a finding that stops it. */
export function selectOrThrow(archive: ArchiveDescription, choice: ModelChoice): Selection {
  const { findings, selection } = preflight(archive, choice);
  if (!selection) {
    throwIfAny(findings.filter(isError));
    return selectModels(archive, choice);
  }
  const loading = new Set([selection.entry, ...selection.preload]);
  for (const model of loading)
    for (const step of model.backend === 'ensemble' ? modelsCalledBy(archive, model) : [])
      if (model.calls.includes(step.name)) loading.add(step);
  throwIfAny(sortFindings([...loading].flatMap((model) => model.findings.filter(stopsLoad))));
  return selection;
}

/** Triton never looks at a model that it is not asked to load, so working repositories hold broken ones. */
function asUnneeded(found: Finding, model: string): Finding {
  if (!isError(found)) return found;
  return {
    ...found,
    severity: 'warning',
    message: `${found.message} (nothing calls ${quote(model)}, so the endpoint can start)`,
  };
}

/** Also drops repeats, as models can share a file. */
export function sortFindings(findings: readonly Finding[]): Finding[] {
  const sorted = findings.toSorted(
    (a, b) =>
      ORDER.indexOf(a.severity) - ORDER.indexOf(b.severity) ||
      compareText(a.file ?? '', b.file ?? '') ||
      (a.line ?? 0) - (b.line ?? 0),
  );
  return [...new Map(sorted.map((each) => [`${placeOf(each)} ${each.message}`, each])).values()];
}
