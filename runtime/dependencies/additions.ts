// The packages that we add to a model's own requirements, and their versions.
import { tensorrtPackageName, tensorrtPackageVersion } from '../../core/gpu/tensorrt-releases';
import { type Choices, HOLDS_BACK, linesOf, NEEDS_ITS_OWN_TORCH } from '../../core/python/framework-version';
import { areTwins, DEFAULT_VERSIONS, isFramework } from '../../core/python/frameworks';
import type { PythonNeeds } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { majorOf, pinOf } from '../../core/python/versions';

export interface AdditionTarget extends Choices {
  readonly hasGpu: boolean;
  readonly cudaVersion: string;
}

export interface Addition {
  readonly name: string;
  /** With a version only if the user or the model's file chose one. */
  readonly requirement: string;
  /** Our own choice of version, which gives way to requirements that need another. */
  readonly usualVersion?: string;
  /** Set where the user's requirements are about to choose its version. */
  readonly isHeld?: boolean;
}

export function additionsFor(needs: PythonNeeds, target: AdditionTarget): Addition[] {
  const { packages, requirements } = needs;
  const lines = linesOf(needs, target);
  const namesOf = (some: readonly string[]) => some.flatMap((line) => packageNameOf(line) ?? []);
  const held = namesOf([...lines, ...requirements.constraints].filter((line) => HOLDS_BACK.test(line)));
  const torchIsHeld = held.some((name) => NEEDS_ITS_OWN_TORCH.test(name));

  return packages.flatMap((line): Addition[] => {
    const key = packageNameOf(line) ?? line;
    const chosen = isFramework(key) ? target.frameworkVersions?.[key] : undefined;
    const exact = key === 'tensorrt' && chosen ? (tensorrtPackageVersion(chosen) ?? chosen) : chosen;
    const version = exact ?? pinOf(line);
    const plain = isFramework(key) || key === 'cuda-bindings' ? requirementFor(key, version, target) : line;
    const name = packageNameOf(plain) ?? plain;
    const twin = namesOf(lines).find((other) => areTwins(name, other));
    if (twin)
      return exact || (version && !held.includes(twin)) ? [{ name: twin, requirement: `${twin}==${version}` }] : [];
    if (exact) return [{ name, requirement: `${plain}==${exact}` }];
    if (held.includes(name) || (torchIsHeld && /torch|captum/.test(name)))
      return [{ name, requirement: plain, isHeld: true }];
    if (version) return [{ name, requirement: `${plain}==${version}` }];
    const usualVersion = isFramework(key) || key === 'numpy' ? DEFAULT_VERSIONS[key] : undefined;
    return [{ name, requirement: plain, usualVersion }];
  });
}

/** These differ from their names, by the machine. */
function requirementFor(name: string, version: string | undefined, { hasGpu, cudaVersion }: AdditionTarget): string {
  const cuda = majorOf(cudaVersion);
  if (name === 'tensorrt') return tensorrtPackageName(version ?? DEFAULT_VERSIONS.tensorrt, cudaVersion);
  if (name === 'dali') return `nvidia-dali-cuda${cuda}0`;
  // A later one would call functions that the driver lacks.
  if (name === 'cuda-bindings') return `${name}<${cuda + 1}`;
  const hasCpuBuild = process.platform === 'linux' && process.arch === 'x64';
  return name === 'tensorflow' && !hasGpu && hasCpuBuild ? 'tensorflow-cpu' : name;
}
