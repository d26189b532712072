// Sorts all that is asked of an environment into what a resolver can take.

import { awsImageNamed } from '../../core/python/aws-images';
import { linesOf } from '../../core/python/framework-version';
import { areEquivalentPackages } from '../../core/python/frameworks';
import type { PythonNeeds } from '../../core/python/needs';
import { packageNameOf } from '../../core/python/requirements';
import { allows, pinOf } from '../../core/python/versions';
import { type AddedPackageTarget, additionsFor } from './additions';
import type { PackageIndex } from './package-index';

/** NVIDIA's packages fetch their own libraries as they are built, and say nothing about an archive's age. */
export const FROM_NVIDIA = /^(tensorrt|nvidia-|cuda-)/;

const NAMES_ANOTHER_SOURCE = /^(-f|--(extra-index-url|find-links))\b/;

export interface Wishes {
  /** The user's requirements and our additions, as far as the index has them. */
  readonly lines: readonly string[];
  readonly constraints: readonly string[];
  /** The versions that the archive or `compatibleWith` call for. Each gives way if the user's requirements conflict. */
  readonly preferred: readonly string[];
  /** The lines that only the installer can resolve, such as paths, addresses and packages of another index. */
  readonly unplanned: readonly string[];
  /** The lines whose packages no index has. */
  readonly unknown: readonly string[];
}

/** Leaves out a line's hashes, and the build that follows its version, as in `torch==2.0.1+cu118`. */
function plain(line: string): string {
  return line.replace(/\s+--.*/, '').replace(/(==\s*[\d.]+)\+[\w.]+/, '$1');
}

export function preferredOf(needs: PythonNeeds, target: AddedPackageTarget): string[] {
  const { pins = [], numpyBefore } = needs.hints ?? {};
  const chosen = [
    ...linesOf(needs, target),
    ...needs.requirements.constraints,
    ...additionsFor(needs, target).map(({ requirement }) => requirement),
  ];
  const names = chosen.flatMap((line) => packageNameOf(line) ?? []);
  const all = [
    ...pins,
    ...(awsImageNamed(target.compatibleWith)?.pins ?? []),
    ...(numpyBefore ? [`numpy<${numpyBefore}`] : []),
  ];
  return all.flatMap((pin) => {
    const name = packageNameOf(pin) ?? '';
    // A pin for tensorflow holds for tensorflow-cpu too.
    const twins = [...new Set([name, ...names.filter((other) => areEquivalentPackages(name, other))])];
    const version = pinOf(pin);
    const isOverruled = chosen.some(
      (line) => twins.includes(packageNameOf(line) ?? '') && (pinOf(line) || (version && !allows(line, version))),
    );
    return isOverruled ? [] : twins.map((twin) => pin.replace(name, twin));
  });
}

export async function wishesOf(needs: PythonNeeds, target: AddedPackageTarget, index: PackageIndex): Promise<Wishes> {
  const written = linesOf(needs, target);
  const hasOtherSources = written.some((line) => NAMES_ANOTHER_SOURCE.test(line));
  const all = [
    ...additionsFor(needs, target).map(({ requirement }) => requirement),
    ...written.filter((line) => !line.startsWith('-')),
  ];
  const kinds = await Promise.all(
    all.map(async (line) => {
      const name = packageNameOf(line);
      if (!name || /@|\$\{|\.whl\b/.test(line) || FROM_NVIDIA.test(name)) return 'unplanned';
      const releases = await index.releasesOf(name);
      const isThere = releases?.length === 0 || releases?.some(({ version }) => allows(line, version));
      if (!isThere && (hasOtherSources || line.includes(';'))) return 'unplanned';
      return releases ? 'planned' : 'unknown';
    }),
  );
  const ofKind = (kind: (typeof kinds)[number]) => all.filter((_line, position) => kinds[position] === kind);
  return {
    lines: ofKind('planned').map(plain),
    constraints: needs.requirements.constraints.filter((line) => !/^-|@/.test(line)).map(plain),
    preferred: preferredOf(needs, target),
    unplanned: ofKind('unplanned'),
    unknown: ofKind('unknown'),
  };
}
