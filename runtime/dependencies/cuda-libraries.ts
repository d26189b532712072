// The CUDA libraries come from NVIDIA's wheels, into the environment that needs them. The image has no others.
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { CUDA_CONFLICT_FIX, type CudaNeeds, cudaNeedsOf } from '../../core/gpu/cuda-builds';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { majorOf } from '../../core/python/versions';
import type { InstallLog } from '../installing/install';
import { hasNoSolution, type Installer, sitePackagesIn } from '../installing/installer';

type Installed = ReadonlyMap<string, string>;

/** The CUDA release to use, by major version, for a package that was built for a different CUDA than the image. */
const DEFAULT_RELEASES: Readonly<Record<number, string>> = { 11: '11.8.0', 12: '12.9.1', 13: DEFAULT_VERSIONS.cuda };

/** Maps extras of `cuda-toolkit` to their wheels, where the two names differ. */
const WHEEL_OF_PART: Readonly<Record<string, string>> = {
  cudart: 'cuda-runtime',
  cupti: 'cuda-cupti',
  nvcc: 'cuda-nvcc',
  nvrtc: 'cuda-nvrtc',
};

/**
 * Installs what the environment's packages open at run time and do not declare. `engines` are those that the model
 * cannot do without. Any other whose libraries do not fit is left to the CPU, with a warning.
 */
export async function addCudaLibraries(
  installer: Installer,
  engines: readonly string[],
  cudaVersion: string,
  log: InstallLog,
): Promise<void> {
  let installed = await installer.installed();
  assertUsable(installed, cudaVersion);
  const enginesFirst = [...installed].toSorted(([a], [b]) => Number(engines.includes(b)) - Number(engines.includes(a)));
  for (const [name, version] of enginesFirst) {
    const needs = cudaNeedsOf(name, version);
    const obstacle = needs && (await install(installer, `${name}==${version}`, needs, installed, cudaVersion));
    if (obstacle && engines.includes(name)) throw new Error(`${name} ${version} cannot use the GPU: ${obstacle}`);
    if (obstacle) log.warn({ event: 'install' }, `${name} ${version} will not use the GPU: ${obstacle}`);
    else if (needs) installed = await installer.installed();
  }
}

/** Installs the CUDA libraries that one package needs. If they conflict with what is installed, returns the reason. */
async function install(
  installer: Installer,
  pin: string,
  needs: CudaNeeds,
  installed: Installed,
  cudaVersion: string,
): Promise<string | undefined> {
  const major = majorOf(needs.cuda);
  if (major > majorOf(cudaVersion)) return `it is built for CUDA ${major}, and cudaVersion is ${cudaVersion}`;
  const cudnn = `nvidia-cudnn-cu${major}`;
  const conflicting = needs.cudnn && cudnnsIn(installed).find((name) => name !== cudnn);
  if (conflicting) return `its ${cudnn} would overwrite the ${conflicting} of another package; ${CUDA_CONFLICT_FIX}`;

  const parts = needs.parts.filter(
    (part) => !installed.has(`nvidia-${WHEEL_OF_PART[part] ?? part}${major < 13 ? `-cu${major}` : ''}`),
  );
  const releases = [needs.cuda, installed.get('cuda-toolkit'), cudaVersion, DEFAULT_RELEASES[major]];
  const release = releases.find((each) => each?.startsWith(`${major}.`));
  const wanted = needs.extra
    ? [pin.replace('==', `[${needs.extra}]==`)]
    : [
        ...(parts.length > 0 ? [`cuda-toolkit[${parts}]==${release}`] : []),
        ...(needs.cudnn ? [cudnn + needs.cudnn] : []),
      ];
  if (wanted.length === 0) return undefined;
  // torch pins its own libraries, and uv looks only at the pins of what it is asked for.
  const kept = installed.has('torch') && needs.cudnn ? [`torch==${installed.get('torch')}`] : [];
  try {
    await installer.install(...wanted, ...kept);
    return undefined;
  } catch (error) {
    if (kept.length === 0 || !hasNoSolution(error)) throw error;
    return `it needs other CUDA libraries than ${kept[0]} does; ${CUDA_CONFLICT_FIX}\n${messageOf(error)}`;
  }
}

function cudnnsIn(installed: Installed): string[] {
  return [...installed.keys()].filter((name) => /^nvidia-cudnn-cu\d+$/.test(name));
}

/** Throws if the user's requirements installed CUDA libraries that conflict, or that the driver cannot run. */
function assertUsable(installed: Installed, cudaVersion: string): void {
  const cudnns = cudnnsIn(installed);
  if (cudnns.length > 1)
    throw new Error(`the requirements bring ${cudnns.join(' and ')}, which overwrite each other; ${CUDA_CONFLICT_FIX}`);
  const cuda = majorOf(installed.get('nvidia-cuda-runtime') ?? '0');
  if (cuda <= majorOf(cudaVersion)) return;
  const user = installed.has('torch') ? `torch ${installed.get('torch')}` : 'a requirement';
  throw new Error(
    `${user} came in its build for CUDA ${cuda}, which the driver for cudaVersion ${cudaVersion} cannot run; leave cudaVersion out, or ask for a build for CUDA ${majorOf(cudaVersion)}`,
  );
}

/** Returns the environment variables that let a process find the NVIDIA libraries in a site-packages folder. */
export function cudaVariables(packages: string): NodeJS.ProcessEnv {
  const nvidia = join(packages, 'nvidia');
  if (!existsSync(nvidia)) return {};
  // The folder that CUDA 13's wheels share goes last, because some of its files have the same names as CUDA 12's.
  const isShared = (name: string) => Number(/^cu\d+$/.test(name));
  const folders = readdirSync(nvidia)
    .sort((a, b) => isShared(a) - isShared(b))
    .map((name) => join(nvidia, name, 'lib'))
    .filter(existsSync);
  const compiler = join(nvidia, 'cuda_nvcc');
  const { LD_LIBRARY_PATH, XLA_FLAGS = '' } = process.env;
  return {
    LD_LIBRARY_PATH: [...folders, LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
    // TensorFlow compiles some kernels as it runs, and older versions look for the compiler only where this says.
    ...(existsSync(compiler) && { XLA_FLAGS: `--xla_gpu_cuda_data_dir=${compiler} ${XLA_FLAGS}`.trim() }),
  };
}

/** Returns `cudaVariables` for a virtual environment. */
export function cudaVariablesOfEnvironment(environment: string): NodeJS.ProcessEnv {
  return cudaVariables(sitePackagesIn(environment));
}
