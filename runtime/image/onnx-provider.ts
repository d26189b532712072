// ONNX Runtime's npm package has no CUDA provider, so the image takes the one in its makers' wheel of the same version.
import { copyFileSync, mkdirSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onnxProviderRequirements } from '../../core/gpu/cuda-builds';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import type { Settings } from '../../core/settings/settings';
import { cudaVariables } from '../dependencies/cuda-libraries';
import { type InstallLog, run } from '../installing/install';
import { Installer } from '../installing/installer';

const PROVIDER_FILES = ['libonnxruntime_providers_cuda.so', 'libonnxruntime_providers_shared.so'];

/** The provider opens these libraries only when a model first needs them, so ldd does not report them as missing. */
const LAZILY_LOADED = ['libcudnn.so.9', 'libcufft.so.12', 'libnvrtc.so.13'];

/** Installs the CUDA provider into `directory`, with the NVIDIA libraries that it needs in a subfolder. */
export async function installOnnxProvider(
  version: string,
  directory: string,
  scratch: string,
  settings: Settings,
  log: InstallLog,
): Promise<void> {
  mkdirSync(directory);
  const [environment, wheel] = [join(scratch, 'environment'), join(scratch, 'onnxruntime-gpu')];
  const installer = await Installer.open(environment, directory, settings, {}, log);
  // No Python code of these wheels ever runs, so any interpreter will do.
  await installer.create('python3');
  const anyPython = ['--python-version', DEFAULT_VERSIONS.python];
  await installer.pip('install', '--target', wheel, ...anyPython, '--no-deps', `onnxruntime-gpu==${version}`);
  await installer.pip('install', '--target', directory, ...onnxProviderRequirements(settings.cudaVersion));
  for (const name of PROVIDER_FILES) copyFileSync(join(wheel, 'onnxruntime', 'capi', name), join(directory, name));
  await assertComplete(directory);
}

/** Fails the build of an image in which ONNX Runtime could not use the GPU, which would show only on the endpoint. */
export async function assertComplete(directory: string): Promise<void> {
  const env = cudaVariables(directory);
  const folders = [directory, ...(env.LD_LIBRARY_PATH?.split(delimiter) ?? [])];
  const files = folders
    .filter((folder) => folder.startsWith(directory))
    .flatMap((folder) => readdirSync(folder).flatMap((name) => (/\.so(\.|$)/.test(name) ? join(folder, name) : [])));
  const unlinked = [...(await run('ldd', files, { env })).matchAll(/(\S+) => not found/g)].map(([, name]) => name);
  const absent = LAZILY_LOADED.filter((name) => !files.some((file) => file.endsWith(`/${name}`)));
  // The host supplies the driver's own library when the container starts.
  const missing = new Set([...unlinked, ...absent].filter((name) => name !== 'libcuda.so.1'));
  if (missing.size > 0)
    throw new Error(
      `ONNX Runtime's CUDA provider needs ${[...missing].join(', ')}, which the image lacks; leave cudaVersion and baseImage out`,
    );
}
