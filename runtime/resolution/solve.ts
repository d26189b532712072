// Resolves an environment for one Python and one day.
import { NEEDS_ITS_OWN_TORCH } from '../../core/python/framework-version';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { pinsOf } from '../../core/python/lock';
import { packageNameOf } from '../../core/python/requirements';
import { allows } from '../../core/python/versions';
import type { DatedPin } from './dating';
import { NoSolution, type Query, type Resolver, type Solution } from './resolver';

/** The first torch on PyPI with code for Ampere GPUs is also the last with the internals that older libraries import. */
const OLD_TORCH = { version: '1.13.1', until: '2023-01-01' };

const TORCH_FAMILY = ['torch', 'torchaudio', 'torchtext', 'torchvision'];
const TENSORFLOW_FAMILY = ['tensorflow', 'tensorflow-cpu'];

/**
 * A package from before one of these days fails on import under a later NumPy, without declaring it. Libraries had given
 * up `np.float` by the first, and NumPy 2's binary interface was published on the second.
 */
const NUMPY_CEILINGS = [
  { releasedBefore: '2022-01-01', ceiling: 'numpy<1.24' },
  { releasedBefore: '2024-03-30', ceiling: 'numpy<2' },
];

/**
 * Resolves as of the day, and then again with no date, preferring those versions. Only the second pass adds torch and
 * TensorFlow, unless they are pinned: a later one loads what an earlier one saved, and has code for today's GPUs.
 */
export async function solve(
  resolver: Resolver,
  query: Query,
  pins: readonly DatedPin[],
): Promise<Solution | NoSolution> {
  const held = [...query.lines, ...query.constraints].flatMap(
    (line) => (/==|~=|</.test(line) && packageNameOf(line)) || [],
  );
  const isOld = query.python !== DEFAULT_VERSIONS.python && (query.asOf ?? '9') < OLD_TORCH.until;
  const isTorchFree = !held.some((name) => NEEDS_ITS_OWN_TORCH.test(name));
  // A later TensorFlow would bring a later NumPy, which the other packages of an old archive cannot bear.
  const isTensorflowFree = !isOld && !held.some((name) => TENSORFLOW_FAMILY.includes(name));
  const ignored = [...(isTorchFree ? TORCH_FAMILY : []), ...(isTensorflowFree ? TENSORFLOW_FAMILY : [])];
  // AWS's images always had setuptools, and libraries of that time import its pkg_resources without declaring it.
  const lines = query.asOf ? [...query.lines, 'setuptools'] : query.lines;
  const ofItsDay = await solveOfDay(resolver, { ...query, lines, ignored }, pins);
  if (ofItsDay instanceof NoSolution) return ofItsDay;

  const frameworks = (operator: string) => [
    ...(isTorchFree ? [`torch${operator}${isOld ? OLD_TORCH.version : DEFAULT_VERSIONS.torch}`] : []),
    ...(isTensorflowFree ? TENSORFLOW_FAMILY.map((name) => name + operator + DEFAULT_VERSIONS.tensorflow) : []),
    ...(query.asOf ? ['setuptools<82'] : []),
  ];
  const version = ofItsDay.versions.get('numpy') ?? DEFAULT_VERSIONS.numpy;
  const ceilings = NUMPY_CEILINGS.map(({ ceiling }) => ceiling).filter((ceiling) => allows(ceiling, version));
  const numpy = ceilings.length > 0 ? ceilings : [query.asOf ? 'numpy' : `numpy<=${DEFAULT_VERSIONS.numpy}`];
  const choices = ['==', '<='].flatMap((operator) => numpy.map((ceiling) => [...frameworks(operator), ceiling]));
  const again = { ...query, lines, asOf: undefined, preferences: pinsOf(ofItsDay.versions) };
  return firstSolution(resolver, again, [...choices, numpy.slice(-1), []]);
}

/** Tries each set of further constraints in turn. */
async function firstSolution(
  resolver: Resolver,
  query: Query,
  choices: readonly (readonly string[])[],
): Promise<Solution | NoSolution> {
  const [more = [], ...others] = choices;
  const solution = await resolver.resolve({ ...query, constraints: [...query.constraints, ...more] });
  return solution instanceof NoSolution && others.length > 0 ? firstSolution(resolver, query, others) : solution;
}

async function solveOfDay(resolver: Resolver, query: Query, pins: readonly DatedPin[]): Promise<Solution | NoSolution> {
  // A package that the index has no dates for, such as a private one, would look to uv as if it did not exist yet.
  const isDated = async (line: string) =>
    !query.asOf || (await resolver.index.releasesOf(packageNameOf(line) ?? ''))?.some(({ day }) => day);
  const verdicts = await Promise.all(query.lines.map(isDated));
  const dated = { ...query, lines: query.lines.filter((_line, position) => verdicts[position]) };
  const solution = await resolver.resolve(dated);
  if (solution instanceof NoSolution) return solution;

  // The newest pin gives the date, which must not bring an older one a NumPy that it cannot bear.
  const version = solution.versions.get('numpy') ?? '0';
  const broken = (await numpyCeilings(resolver, pins, solution)).filter((ceiling) => !allows(ceiling, version));
  if (broken.length === 0) return solution;
  const lowered = await firstSolution(
    resolver,
    dated,
    broken.map((ceiling) => [ceiling]),
  );
  return lowered instanceof NoSolution ? solution : lowered;
}

/** The ceilings that the pins call for, with the lowest first. */
async function numpyCeilings(
  resolver: Resolver,
  pins: readonly DatedPin[],
  { onNumpy, versions }: Solution,
): Promise<string[]> {
  // torch uses NumPy without declaring it.
  const users = pins.filter(({ name }) => onNumpy.includes(name) || (name === 'torch' && versions.has(name)));
  const known = NUMPY_CEILINGS.filter(({ releasedBefore }) => users.some(({ day }) => day && day < releasedBefore));
  const lines = users.flatMap(({ line, day }) => (day ? [] : line));
  if (known.length > 0 || lines.length === 0) return known.map(({ ceiling }) => ceiling);
  // With no dates, the sign is a lack of wheels for Python 3.13, which came just after NumPy 2.
  return (await resolver.resolve({ python: '3.13', lines, constraints: [] })) instanceof NoSolution ? ['numpy<2'] : [];
}
