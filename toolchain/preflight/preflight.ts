// The checks that depend on how an archive is deployed. They need only its description, and not its files.

import type { Finding } from '../../core/base/findings';
import { describeFinding, isError } from '../../core/base/findings';
import { quote } from '../../core/base/text';
import { sortFindings, trySelect, versionFindings } from '../../core/checks/check-archive';
import { importFindings } from '../../core/checks/imports';
import { removedImportFindings } from '../../core/checks/removed-imports';
import type { ArchiveDescription } from '../../core/model/description';
import type { VersionTarget } from '../../core/model/format';
import type { PythonChoices } from '../../core/python/known-versions';
import type { ModelChoice, Selection } from '../../core/serving/call-graph';
import { modelsCalledBy } from '../../core/serving/call-graph';
import { readSettings, variableOf } from '../../core/settings/settings';
import { assumptionFindings, type Surroundings } from './assumptions';
import { awsContainerFindings, forAwsContainer } from './aws-container';
import type { GpuTarget } from './gpu-stack';
import { cudaConflictFindings, gpuSupportFindings, gpuUserOf } from './gpu-stack';
import { instanceFindings } from './instance';
import { configLimitFindings } from './limits';
import { payloadFindings } from './payload';

/** How an archive is to be served. It is plain data. */
export interface Deployment extends ModelChoice, VersionTarget, PythonChoices, Surroundings {
  /** Set where the entry model is only known after a deployment. */
  readonly isEntryUnknown?: boolean;

  /** Set where it is served by a CUDA image whose build is known. */
  readonly gpu?: GpuTarget;
  /** Set for an image of ours that the user has built and pushed, whose packages cannot be seen. */
  readonly isPrebuilt?: boolean;
  /** Set for asynchronous inference, where requests and responses go through S3 and may be large. */
  readonly isAsync?: boolean;
  readonly isServerless?: boolean;
  /** The hardware that SageMaker may use in place of `instance`, on which the archive must run as well. */
  readonly fallbacks?: readonly Pick<Deployment, 'instance' | 'gpu'>[];
}

export interface Verdict {
  /** The findings, with errors first, and each severity in the order of its files and lines. */
  readonly findings: readonly Finding[];
  /** It is undefined if the entry model cannot be determined. */
  readonly selection?: Selection;
}

export function preflight(archive: ArchiveDescription, deployment: Deployment): Verdict {
  const { findings, selection } = preflightOnOneMachine(archive, deployment);
  const all = [...findings];
  for (const hardware of deployment.fallbacks ?? []) {
    const known = new Set(all.map(describeFinding));
    const { findings: onFallback } = preflightOnOneMachine(archive, { ...deployment, ...hardware });
    all.push(...onFallback.filter((found) => !known.has(describeFinding(found))));
  }
  return { findings: sortFindings(all), selection };
}

function preflightOnOneMachine(archive: ArchiveDescription, deployment: Deployment): Verdict {
  const { instance, requirements = [], container, isAsync, gpu } = deployment;
  const { selection, findings: ofSelection = [] } = deployment.isEntryUnknown ? {} : trySelect(archive, deployment);
  const findings = [...archive.findings, ...ofSelection];

  const started = selection && [selection.entry, ...selection.preload];
  const needed = new Set(started?.flatMap((model) => [model, ...modelsCalledBy(archive, model)]) ?? archive.models);
  const hasOwnPackages = !container && (deployment.isPrebuilt || variableOf('python') in deployment.variables);
  for (const model of archive.models) {
    const own = [
      ...model.findings,
      ...importFindings(model, requirements, deployment.variables),
      ...assumptionFindings(model, deployment),
      ...configLimitFindings(model, { isAsync, hasOtherServer: container !== undefined }),
      ...[...versionFindings(model, deployment), ...(container ? [] : removedImportFindings(model, deployment))].map(
        (each) => (hasOwnPackages && isError(each) ? { ...each, severity: 'warning' as const } : each),
      ),
      ...(gpu ? gpuSupportFindings(gpuUserOf(model), gpu) : []),
    ];
    const found = container ? own.flatMap((each) => forAwsContainer(each, container)) : own;
    findings.push(...(needed.has(model) ? found : found.map((each) => asUnneeded(each, model.name))));
    if (gpu) findings.push(...cudaConflictFindings(gpuUserOf(model), gpu));
  }
  if (container) findings.push(...awsContainerFindings(archive, container, selection));
  if (selection && !isAsync)
    findings.push(...payloadFindings(selection.entry, readSettings(deployment.variables), deployment.isServerless));
  if (instance)
    findings.push(...instanceFindings(instance, [...needed], readSettings(deployment.variables), requirements));
  return { findings, selection };
}

/**
 * Downgrades an error in an unused model. Triton never reads such a model, so working repositories hold broken ones.
 */
function asUnneeded(found: Finding, model: string): Finding {
  if (!isError(found)) return found;
  return {
    ...found,
    severity: 'warning',
    message: `${found.message} (nothing calls ${quote(model)}, so the endpoint can start)`,
  };
}
