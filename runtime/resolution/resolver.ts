// Resolves requirements with uv, from wheels alone. It never builds a package, since that would run the package's code.

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { withTemporaryFolder } from '../../core/files/temporary';
import { packageNameOf } from '../../core/python/requirements';
import { allows, parseFreeze } from '../../core/python/versions';
import { cacheStorage } from '../../core/settings/cache';
import { run } from '../installing/install';
import { hasNoSolution } from '../installing/installer';
import { PackageIndex } from './package-index';

export interface Query {
  readonly python: string;
  readonly lines: readonly string[];
  readonly constraints: readonly string[];
  /** Only what was released by this day is considered. */
  readonly asOf?: string;
  /** Pins that are kept wherever they fit. */
  readonly preferences?: readonly string[];
  /** Packages that are taken as given, together with all that only they need. */
  readonly ignored?: readonly string[];
}

export interface Solution {
  readonly versions: ReadonlyMap<string, string>;
  /** The packages that need NumPy themselves. */
  readonly onNumpy: readonly string[];
  /** The packages that have no wheel. Their versions and their dependencies are not in the solution. */
  readonly fromSource: readonly string[];
}

const QUOTED_LENGTH = 600;

/** uv found that no versions fit. The message is its explanation. */
export class NoSolution extends Error {
  /** Whether another version of Python might help. */
  readonly isAboutPython: boolean;

  /** uv may list every version that it tried, and gives its conclusion last. */
  constructor(explanation: string) {
    const [start, end] = [explanation.slice(0, QUOTED_LENGTH / 3), explanation.slice((-2 * QUOTED_LENGTH) / 3)];
    super(explanation.length > QUOTED_LENGTH ? `${start} ... ${end}` : explanation);
    this.isAboutPython = /wheel|Python/.test(explanation);
  }
}

export class Resolver {
  readonly index: PackageIndex;

  /** `platform` is uv's name for the machine to resolve for, where that is not this one. */
  constructor(
    private readonly uv: string,
    private readonly variables: NodeJS.ProcessEnv,
    private readonly platform?: string,
  ) {
    this.index = new PackageIndex(variables);
  }

  /** Any failure but the lack of a solution is thrown, because it may pass, and so must never change a version. */
  async resolve(query: Query): Promise<Solution | NoSolution> {
    const fromSource: string[] = [];
    for (;;) {
      try {
        const listing = await this.compile({ ...query, ignored: [...(query.ignored ?? []), ...fromSource] });
        const onNumpy = /^numpy==.*# via (.*)$/m.exec(listing)?.[1]?.split(', ') ?? [];
        return { versions: parseFreeze(listing.replace(/\s*#.*/g, '')), onNumpy, fromSource };
      } catch (error) {
        if (!hasNoSolution(error)) throw error;
        const message = messageOf(error);
        const found = (await this.sourceOnlyIn(message, query)).filter((name) => !fromSource.includes(name));
        if (found.length === 0)
          return new NoSolution(message.replace(/^[\s\S]*?(Because)|\s*hint:[\s\S]*/g, '$1').replace(/\s+/g, ' '));
        fromSource.push(...found);
      }
    }
  }

  /** Of the packages that uv found no wheel for, the ones that have none for any other Python either. */
  private async sourceOnlyIn(message: string, { lines, constraints, asOf = '9' }: Query): Promise<string[]> {
    const names = [...message.matchAll(/Wheels\s+are\s+required\s+for\s+`([\w.-]+)`/g)].map(([, name = '']) => name);
    const verdicts = names.map(async (name) => {
      const ranges = [...message.matchAll(new RegExp(`(?<![\\w-])${name}([<>=!~][^\\s]*)`, 'g'))].map(
        ([, range = '']) => range,
      );
      const wanted = [...[...lines, ...constraints].filter((line) => packageNameOf(line) === name), ranges[0] ?? ''];
      const releases = (await this.index.releasesOf(name)) ?? [];
      const newest = releases.findLast(
        ({ version, day = '' }) => day <= asOf && wanted.every((line) => allows(line, version)),
      );
      return newest?.hasWheels ? [] : name;
    });
    return (await Promise.all(verdicts)).flat();
  }

  private compile({ python, lines, constraints, asOf, preferences = [], ignored = [] }: Query): Promise<string> {
    const files = {
      requirements: lines,
      constraints,
      overrides: ignored.map((name) => `${name}; sys_platform == "none"`),
      // uv keeps the versions that its output file already has.
      resolved: preferences,
    };
    return withTemporaryFolder(cacheStorage('recipes'), async (cwd) => {
      for (const [name, content] of Object.entries(files))
        await writeFile(join(cwd, `${name}.txt`), content.join('\n'));
      const args = [
        ...['--no-config', 'pip', 'compile', 'requirements.txt', '--output-file', 'resolved.txt'],
        ...['--constraint', 'constraints.txt', '--override', 'overrides.txt', '--only-binary', ':all:'],
        ...['--python', '3', '--python-version', python, '--no-header', '--annotation-style', 'line'],
        ...(asOf ? ['--exclude-newer', `${asOf}T23:59:59Z`] : []),
        ...(this.platform ? ['--python-platform', this.platform] : []),
      ];
      return run(this.uv, args, {
        cwd,
        env: { ...this.variables, UV_TORCH_BACKEND: undefined },
        isQuotedWhole: true,
      });
    });
  }
}
