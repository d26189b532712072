// Works out the day as of which an environment's unpinned packages are resolved.
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { appliesOn } from '../../core/python/markers';
import { packageNameOf } from '../../core/python/requirements';
import { allows, pinOf } from '../../core/python/versions';
import type { PackageIndex } from './package-index';
import { NoSolution, type Resolver } from './resolver';

/** The wheels and first fixes of a release's dependencies take a few weeks to follow it. */
const GRACE_DAYS = 30;

/** By this day the numeric packages had wheels for Python 3.8, and still had them for 3.7. */
const EARLIEST = '2020-06-30';

export interface DatedPin {
  readonly line: string;
  readonly name: string;
  /** The newest release that it allows. */
  readonly version?: string;
  /** Undefined where the index does not tell. */
  readonly day?: string;
}

export interface Age {
  readonly asOf: string;
  /** What gave the date, to follow "because". */
  readonly reason: string;
}

/** The result is never later than today. */
export function daysAfter(day: string, count: number): string {
  return new Date(Math.min(Date.parse(day) + count * 86_400_000, Date.now())).toISOString().slice(0, 10);
}

/** A line whose marker asks about more than the Python may be for another machine, so it dates nothing. */
export async function datePins(lines: readonly string[], index: PackageIndex): Promise<DatedPin[]> {
  const pins = lines.filter((line) => pinOf(line) && appliesOn(line, DEFAULT_VERSIONS.python) !== undefined);
  return Promise.all(
    pins.map(async (line) => {
      const name = packageNameOf(line) ?? '';
      const release = (await index.releasesOf(name))?.findLast(({ version }) => allows(line, version));
      return { line, name, version: release?.version, day: release?.day };
    }),
  );
}

/**
 * Whether the user's pins hold the rest of the environment back: they need another Python, or are built on the numeric
 * packages. A pin such as `six==1.16.0` is copied from project to project for years, and says nothing about the others.
 */
export async function arePinsTelling(pins: readonly DatedPin[], resolver: Resolver): Promise<boolean> {
  if (pins.length === 0) return false;
  const alone = await resolver.resolve({
    python: DEFAULT_VERSIONS.python,
    lines: pins.map(({ line }) => line),
    constraints: [],
  });
  return alone instanceof NoSolution || ['numpy', 'torch'].some((name) => alone.versions.has(name));
}

/** The archive is no older than its newest pin, than any version that it asks for at least, or than its files. */
export async function ageOf(
  pins: readonly DatedPin[],
  lines: readonly string[],
  notBefore: string | undefined,
  index: PackageIndex,
): Promise<Age | undefined> {
  const released = (line: string, day: string): Age => ({
    asOf: daysAfter(day, GRACE_DAYS),
    reason: `${line} was released on ${day}`,
  });
  const ofPins = pins.flatMap(({ name, version, day }) => (day ? released(`${name} ${version}`, day) : []));
  if (ofPins.length === 0) return undefined;
  const ofMinimums = await Promise.all(
    lines
      .filter((line) => !pinOf(line) && !line.includes(';'))
      .map(async (line) => {
        const releases = await index.releasesOf(packageNameOf(line) ?? '');
        const [day] = releases?.flatMap(({ version, day }) => (day && allows(line, version) ? day : [])).sort() ?? [];
        return day ? released(`the first version of ${line}`, day) : [];
      }),
  );
  const ofFiles = notBefore
    ? [{ asOf: daysAfter(notBefore, GRACE_DAYS), reason: `its files were written after ${notBefore}` }]
    : [];
  const latest = [...ofPins, ...ofMinimums.flat(), ...ofFiles].reduce((a, b) => (b.asOf > a.asOf ? b : a));
  return latest.asOf < EARLIEST ? { ...latest, asOf: EARLIEST } : latest;
}
