import { isAtLeast, majorOf } from '../python/versions';

/** Our adapter uses APIs that earlier TensorRT versions lack, and most of those versions have no Python package. */
export const FIRST_TENSORRT = '10';

const FIRST_FOR_CUDA_13 = '10.13.2';

/** A build later than this one is assumed to have a package of the same version. */
const LAST_LISTED = '11.4.0.106';

/** The builds for Linux on x86-64 whose Python package has the same version number. */
const SAME_NUMBER =
  '10.8.0.43 10.9.0.34 10.10.0.31 10.11.0.33 10.12.0.36 10.13.0.35 10.13.2.6 10.15.1.29 10.16.0.72 10.16.1.11 ' +
  `11.0.0.114 11.1.0.106 11.2.1.2 11.3.0.99 ${LAST_LISTED}`;

/** The version of the package, by the build that a plan records. Two cannot be installed without their `.post1`. */
const PACKAGES: Readonly<Record<string, string>> = {
  '10.0.1.6': '10.0.1',
  '10.1.0.27': '10.1.0',
  '10.2.0.19': '10.2.0',
  '10.3.0.26': '10.3.0',
  '10.4.0.26': '10.4.0',
  '10.5.0.18': '10.5.0',
  '10.6.0.26': '10.6.0',
  '10.7.0.23': '10.7.0',
  '10.13.3.9': '10.13.3.9.post1',
  '10.14.1.48': '10.14.1.48.post1',
  ...Object.fromEntries(SAME_NUMBER.split(' ').map((build) => [build, build])),
};

/** The version of the package that loads a plan of this build. Undefined if there is none. */
export function tensorrtPackageVersion(build: string): string | undefined {
  return PACKAGES[build] ?? (isAtLeast(LAST_LISTED, build) ? undefined : build);
}

export function tensorrtPackageName(version: string, cudaVersion: string): string {
  return `tensorrt-cu${isAtLeast(version, FIRST_FOR_CUDA_13) ? majorOf(cudaVersion) : 12}`;
}

/** Whether two versions agree in every part that both have. A package's may have three parts, and an old plan's two. */
export function isSameRelease(a: string, b: string): boolean {
  const [first = [], second = []] = [a, b].map((version) => version.match(/^\d+|(?<=\.)\d+/g) ?? []);
  return first.every((number, index) => index >= second.length || number === second[index]);
}
