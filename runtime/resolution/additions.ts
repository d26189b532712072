// Chooses the packages that the server adds to a model's own requirements, and their versions.
import { tensorrtPackageName, tensorrtPackageVersion } from '../../core/gpu/tensorrt-releases';
import { type Choices, linesOf, NEEDS_ITS_OWN_TORCH, PIN_OR_UPPER_BOUND } from '../../core/python/framework-version';
import { areEquivalentPackages, DEFAULT_VERSIONS, isFramework } from '../../core/python/frameworks';
import type { PythonNeeds } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { majorOf, pinOf } from '../../core/python/versions';

export interface AddedPackageTarget extends Choices {
  readonly hasGpu: boolean;
  readonly cudaVersion: string;
}

export interface AddedPackage {
  readonly name: string;
  /** The requirement line. It includes a version only if the user or the model file chose one. */
  readonly requirement: string;
  /** The version that we prefer. The user's requirements may replace it. */
  readonly defaultVersion?: string;
  /** True if the user's requirements decide the version, so installing our default first would be wasted. */
  readonly isUserConstrained?: boolean;
}

export function additionsFor(needs: PythonNeeds, target: AddedPackageTarget): AddedPackage[] {
  const { packages, requirements } = needs;
  const lines = linesOf(needs, target);
  const namesOf = (some: readonly string[]) => some.flatMap((line) => packageNameOf(line) ?? []);
  const constrained = namesOf([...lines, ...requirements.constraints].filter((line) => PIN_OR_UPPER_BOUND.test(line)));
  const torchIsConstrained = constrained.some((name) => NEEDS_ITS_OWN_TORCH.test(name));

  return packages.flatMap((line): AddedPackage[] => {
    const key = packageNameOf(line) ?? line;
    const chosen = isFramework(key) ? target.frameworkVersions?.[key] : undefined;
    const exact = key === 'tensorrt' && chosen ? (tensorrtPackageVersion(chosen) ?? chosen) : chosen;
    const version = exact ?? pinOf(line);
    const plain = isFramework(key) || key === 'cuda-bindings' ? requirementFor(key, version, target) : line;
    const name = packageNameOf(plain) ?? plain;
    const twin = namesOf(lines).find((other) => areEquivalentPackages(name, other));
    if (twin)
      return exact || (version && !constrained.includes(twin))
        ? [{ name: twin, requirement: `${twin}==${version}` }]
        : [];
    if (exact) return [{ name, requirement: `${plain}==${exact}` }];
    if (constrained.includes(name) || (torchIsConstrained && /torch|captum/.test(name)))
      return [{ name, requirement: plain, isUserConstrained: true }];
    if (version) return [{ name, requirement: `${plain}==${version}` }];
    const defaultVersion = isFramework(key) || key === 'numpy' ? DEFAULT_VERSIONS[key] : undefined;
    return [{ name, requirement: plain, defaultVersion }];
  });
}

/** Returns the requirement for a framework whose package name depends on the CUDA version or the platform. */
function requirementFor(
  name: string,
  version: string | undefined,
  { hasGpu, cudaVersion }: AddedPackageTarget,
): string {
  const cuda = majorOf(cudaVersion);
  if (name === 'tensorrt') return tensorrtPackageName(version ?? DEFAULT_VERSIONS.tensorrt, cudaVersion);
  if (name === 'dali') return `nvidia-dali-cuda${cuda}0`;
  // A later major version would call functions that the driver lacks.
  if (name === 'cuda-bindings') return `${name}<${cuda + 1}`;
  const hasCpuBuild = process.platform === 'linux' && process.arch === 'x64';
  return name === 'tensorflow' && !hasGpu && hasCpuBuild ? 'tensorflow-cpu' : name;
}
