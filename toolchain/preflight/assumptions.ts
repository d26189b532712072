// Holds what a model's code takes for granted against how it is deployed.

import { type Finding, finding } from '../../core/base/findings';
import type { Environment } from '../../core/base/setting';
import type { ModelDescription } from '../../core/model/description';
import { SAVE_WHOLE } from '../code-checks/network';
import type { Instance } from './instance';

export interface Surroundings {
  readonly instance?: Instance;
  readonly isMultiModel?: boolean;
  readonly variables: Environment;
  /** The variables that are set, with a value that is known only at deployment. */
  readonly unresolvedVariables?: readonly string[];
}

export function* assumptionFindings({ code }: ModelDescription, surroundings: Surroundings): Generator<Finding> {
  const { instance, isMultiModel, variables, unresolvedVariables = [] } = surroundings;
  for (const { needs, variable = '', finding: found } of code?.assumptions ?? []) {
    if (needs === 'gpu' && !instance)
      yield { ...found, severity: 'info', message: `${found.message}, so it needs a GPU type` };
    if (needs === 'gpu' && instance?.gpus === 0)
      yield { ...found, message: `${found.message}, and ${instance.name} has no GPU` };
    if (needs === 'one archive' && isMultiModel) yield found;
    if (needs === 'variable' && !(variable in variables) && !unresolvedVariables.includes(variable)) yield found;
  }
}

/** Why a container cannot reach the internet. A subnet may have a proxy or a route that the app does not show. */
export type Isolation = 'network isolation' | 'subnets with no route out';

/** Finds the code that installs or downloads something as it runs. */
export function networkFindings({ code, handler }: ModelDescription): Finding[] {
  const found = (code?.assumptions ?? []).flatMap(({ needs, finding }) => (needs === 'network' ? finding : []));
  // A call to pip that could not be followed, as in a function with a decorator, still shows in the text.
  const place = code?.installsPackages;
  if (place?.asksIndex && !found.some((each) => each.code === 'INSTALL_WITHOUT_NETWORK')) {
    const fix = 'list the packages in a requirements.txt, which goes into the image';
    found.push(finding('INSTALL_WITHOUT_NETWORK', place, 'this runs pip', fix, 'warning'));
  }
  if (handler?.hubReference) {
    const { file, what } = handler.hubReference;
    found.push(finding('DOWNLOAD_WITHOUT_NETWORK', { file }, `loading this downloads ${what}`, SAVE_WHOLE));
  }
  return found;
}

export function offlineFindings(model: ModelDescription, isolation: Isolation): Finding[] {
  return networkFindings(model).map((each) =>
    isolation === 'network isolation'
      ? { ...each, message: `${each.message}, which network isolation prevents` }
      : { ...each, severity: 'warning', message: `${each.message}, and the endpoint is in ${isolation}` },
  );
}
