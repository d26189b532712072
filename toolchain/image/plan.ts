import { ServingError } from '../../core/base/errors';
import type { Finding } from '../../core/base/findings';
import { compareText, quote } from '../../core/base/text';
import { nearestCudaRelease, ONNX_PROVIDER_CUDA } from '../../core/gpu/cuda-builds';
import { FIRST_TENSORRT } from '../../core/gpu/tensorrt-releases';
import type { ModelDescription, RuntimePackage } from '../../core/model/description';
import { DEFAULT_VERSIONS, type FrameworkVersions } from '../../core/python/frameworks';
import { needsOfPackages, type PythonNeeds, type Recipe, recipeIdWith } from '../../core/python/needs';
import { isAtLeast, majorOf } from '../../core/python/versions';
import { isKeptOnCpu } from '../../core/serving/placement';
import type { ImageSettings } from '../../core/settings/image-settings';
import { SETTINGS, variableOf } from '../../core/settings/settings';
import { cudaConflictFindings, type GpuTarget, type GpuUser, gpuSupportFindings } from '../preflight/gpu-stack';
import { backendOfImage, packagesOfBackend } from './backends';

/** These backends are small, so an image gets them when nothing is known about its archives. */
const DEFAULT_BACKENDS = ['onnx', 'steps', 'python'];

const APT_PACKAGE = /^[a-z\d][a-z\d+.-]*[a-z\d+](=[\w.+:~-]+)?$/;

/**
 * Matches a registry, a repository, and a tag or a digest, so that no other text can be injected into the Dockerfile.
 */
const IMAGE_REFERENCE = /^([a-zA-Z\d.-]+(:\d+)?\/)?[a-z\d][a-z\d._/-]*(:\w[\w.-]*)?(@sha256:[a-f\d]{64})?$/;

/** The user's options for an image. The constructs and `smserve image` take the same ones. */
export interface ImageOptions {
  readonly backends?: readonly string[];
  readonly requirements?: readonly string[];
  readonly aptPackages?: readonly string[];
  readonly pythonIndexUrl?: string;
  readonly pythonVersion?: string;
  readonly compatibleWith?: string;
  readonly resolveAsOf?: string;
  readonly cudaVersion?: string;
  readonly frameworkVersions?: FrameworkVersions;
  readonly nodeImage?: string;
  readonly baseImage?: string;
}

/** An archive that has been read. */
export interface KnownArchive {
  readonly description: { readonly models: readonly ModelDescription[] };
  readonly recipes: readonly Recipe[];
}

/** What the image gets beside the needs of the archives that have been read. */
export interface ImageExtras {
  /** The folder of code that is kept apart from the archives. */
  readonly codeFolder?: string;
  /** What is known from that code and from the variables, where the archives themselves cannot be read. */
  readonly unseen?: KnownArchive;
}

/** Everything that decides an image's content, beside the server itself. Weights are no part of it. */
export interface ImagePlan
  extends Pick<ImageSettings, 'hasGpu' | 'variables'>,
    Pick<ImageExtras, 'codeFolder'>,
    Pick<ImageOptions, 'nodeImage' | 'baseImage'> {
  readonly cudaVersion: string;
  readonly hasOnnxProvider: boolean;
  readonly npmPackages: readonly RuntimePackage[];
  readonly aptPackages: readonly string[];
  readonly recipes: readonly Recipe[];
}

/** Decides what an image holds. `archives` is undefined where they cannot be read, as in a bucket. */
export function planImage(
  options: ImageOptions,
  hasGpu: boolean,
  archives?: readonly KnownArchive[],
  { codeFolder, unseen }: ImageExtras = {},
): ImagePlan {
  const declared = backendsOf(options, archives === undefined).map(packagesOfBackend);
  const known = [...(archives ?? []), ...(unseen ? [unseen] : [])];
  const models = known.flatMap(({ description }) => description.models);
  const asRecipe = (needs: PythonNeeds): Recipe => ({ id: recipeIdWith(needs), needs });
  const all = [
    ...known.flatMap((archive) => archive.recipes),
    ...declared.flatMap(({ python, pins }) =>
      python ? asRecipe({ ...needsOfPackages(python), ...(pins.length > 0 && { hints: { pins } }) }) : [],
    ),
  ];
  const recipes = [...new Map(all.map((recipe) => [recipe.id, recipe])).values()];
  const lines = [...recipes.flatMap(({ needs }) => needs.requirements.lines), ...(options.requirements ?? [])];
  const variables = imageVariables(options);
  checkOptions(options);
  const { cudaVersion = DEFAULT_VERSIONS.cuda, nodeImage, baseImage } = options;
  const npmPackagesOf = (some: readonly ModelDescription[]) =>
    sortedSet([...some.flatMap((model) => model.packages), ...declared.flatMap(({ npm }) => npm)]);
  const hasOnnxProvider =
    hasGpu &&
    majorOf(cudaVersion) === ONNX_PROVIDER_CUDA &&
    npmPackagesOf(models.filter((model) => !isKeptOnCpu(model))).includes('onnxruntime-node');
  return {
    hasGpu,
    variables,
    cudaVersion,
    nodeImage,
    baseImage,
    codeFolder,
    hasOnnxProvider,
    npmPackages: npmPackagesOf(models),
    aptPackages: sortedSet([
      // python3 installs uv, and is also the models' interpreter where it has the version that they need.
      ...(recipes.length > 0 || hasOnnxProvider ? ['ca-certificates', 'libgomp1', 'python3', 'python3-venv'] : []),
      ...(lines.some((line) => line.includes('git+')) ? ['git'] : []),
      ...models.flatMap(({ aptPackages = [] }) => aptPackages),
      ...declared.flatMap(({ apt }) => apt),
      ...(options.aptPackages ?? []),
    ]),
    recipes: recipes.sort((a, b) => compareText(a.id, b.id)),
  };
}

/** The backends that the image gets whatever has been read. `isUnseen` is set where the archives cannot be. */
export function backendsOf({ backends, compatibleWith }: ImageOptions, isUnseen: boolean): readonly string[] {
  const implied = backendOfImage(compatibleWith);
  return backends ?? (!isUnseen ? [] : implied ? [implied] : DEFAULT_BACKENDS);
}

/** Runs the GPU checks of `preflight` on the declared backends, for archives that cannot be read. */
export function declaredBackendFindings(options: ImageOptions, target: GpuTarget, isUnseen: boolean): Finding[] {
  const backends = options.backends ?? options.compatibleWith;
  return backendsOf(options, isUnseen).flatMap((name) => {
    const { npm, python } = packagesOfBackend(name);
    const user: GpuUser = {
      subject: backends ? `the backend ${name}` : `an archive for the backend ${name}`,
      place: {},
      isOnnx: npm.includes('onnxruntime-node'),
      python: python && needsOfPackages(python),
      // The archives may well not need a default backend, and Python with no framework may never use the GPU.
      severity: backends && python?.length !== 0 ? 'error' : 'warning',
    };
    return [...gpuSupportFindings(user, target), ...cudaConflictFindings(user, target)];
  });
}

function checkOptions({ aptPackages, nodeImage, baseImage, cudaVersion, frameworkVersions }: ImageOptions): void {
  const refuse = (message: string) => {
    throw new ServingError('USAGE', message);
  };
  for (const name of aptPackages ?? [])
    if (!APT_PACKAGE.test(name))
      refuse(`aptPackages has ${quote(name)}; give one package name in each, such as 'ffmpeg'`);
  for (const [option, image] of Object.entries({ nodeImage, baseImage }))
    if (image !== undefined && !IMAGE_REFERENCE.test(image))
      refuse(
        `${option} is ${quote(String(image))}; give an image, such as 'public.ecr.aws/docker/library/node:24-bookworm-slim'`,
      );
  const nearest = cudaVersion && nearestCudaRelease(cudaVersion);
  if (nearest)
    refuse(`cudaVersion is ${quote(cudaVersion)}, which NVIDIA has not released; use one such as ${nearest}`);
  const tensorrt = frameworkVersions?.tensorrt;
  if (tensorrt && !isAtLeast(tensorrt, FIRST_TENSORRT))
    refuse(
      `frameworkVersions.tensorrt is ${quote(tensorrt)}, and the bundled runtime needs ${FIRST_TENSORRT} or later; use Runtime.triton for an older plan`,
    );
}

function sortedSet<T extends string>(items: readonly T[]): T[] {
  return [...new Set(items)].sort(compareText);
}

function imageVariables(options: ImageOptions): Record<string, string> {
  const versions = Object.entries(options.frameworkVersions ?? {}).filter(([, version]) => version !== undefined);
  const texts = {
    pythonVersion: options.pythonVersion,
    compatibleWith: options.compatibleWith,
    resolveAsOf: options.resolveAsOf,
    cudaVersion: options.cudaVersion,
    pythonIndexUrl: options.pythonIndexUrl,
    frameworkVersions: sortedSet(versions.map((pair) => pair.join('='))).join(',') || undefined,
    requirements: options.requirements?.join('\n') || undefined,
  };
  const entries = (Object.keys(texts) as (keyof typeof texts)[]).flatMap((name) => {
    const text = texts[name];
    if (text === undefined) return [];
    const { type } = SETTINGS[name];
    if (typeof text === 'string' && type.parse(text) !== undefined) return [[variableOf(name), text]];
    const shown = String(text).replace(/\/\/[^/]*@/, '//...@');
    throw new ServingError('USAGE', `${name} is ${quote(shown)}; it must be ${type.expected}`);
  });
  return Object.fromEntries(entries);
}
