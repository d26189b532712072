// Works out which version of a framework an environment gets, as far as that is known before dependencies are resolved.
import { awsImageNamed } from './aws-images';
import { DEFAULT_VERSIONS, type Framework, type FrameworkVersions, TENSORFLOW_WITH_CUDA } from './frameworks';
import type { PythonNeeds } from './needs';
import { packageNameOf } from './requirements';
import { pinOf } from './versions';

/** The versions and requirements that the user chose for every Python environment. */
export interface Choices {
  readonly frameworkVersions?: FrameworkVersions;
  readonly requirements?: readonly string[];
  /** The name of one of AWS's images. */
  readonly compatibleWith?: string;
}

/** Matches the names of the packages that provide each framework's GPU build. */
const PACKAGES: Readonly<Record<Framework, RegExp>> = {
  tensorflow: TENSORFLOW_WITH_CUDA,
  torch: /^torch$/,
  tensorrt: /^tensorrt(-cu\d+)?$/,
  dali: /^nvidia-dali-cuda\d+$/,
};

/** Matches a requirement that pins its package, or gives it an upper bound. */
export const PIN_OR_UPPER_BOUND = /==|~=|<|@|\.whl/;

/** Each version of these packages is built against one version of torch. */
export const NEEDS_ITS_OWN_TORCH = /^(torch|torchvision|torchaudio|torchtext|xformers)$/;

/** All of the user's requirements for an environment: the model's own, and those that every model gets. */
export function linesOf({ requirements }: PythonNeeds, choices: Choices): string[] {
  return [...requirements.lines, ...(choices.requirements ?? [])];
}

/** The user's requirement for a framework, if there is one. */
export function lineOf(framework: Framework, lines: readonly string[]): string | undefined {
  const own = lines.filter((line) => PACKAGES[framework].test(packageNameOf(line) ?? ''));
  return own.find(pinOf) ?? own[0];
}

/** Returns undefined if the environment will not have the framework, or if only the resolver can tell its version. */
export function frameworkVersionIn(framework: Framework, needs: PythonNeeds, choices: Choices): string | undefined {
  const lines = linesOf(needs, choices);
  const ours = needs.packages.find((each) => packageNameOf(each) === framework);
  if (!ours && !lineOf(framework, lines)) return undefined;
  const chosen = ours && choices.frameworkVersions?.[framework];
  if (chosen) return chosen;

  const all = [...lines, ...needs.requirements.constraints, ...(needs.lock?.pins ?? [])];
  const held = all.filter((line) => PIN_OR_UPPER_BOUND.test(line));
  const line = lineOf(framework, held);
  if (line) return pinOf(line);
  if (framework === 'torch' && held.some((each) => NEEDS_ITS_OWN_TORCH.test(packageNameOf(each) ?? '')))
    return undefined;
  const preferred = lineOf(framework, [
    ...(awsImageNamed(choices.compatibleWith)?.pins ?? []),
    ...(needs.hints?.pins ?? []),
  ]);
  return (
    pinOf(ours ?? '') ?? pinOf(preferred ?? '') ?? (framework === 'tensorrt' ? undefined : DEFAULT_VERSIONS[framework])
  );
}
