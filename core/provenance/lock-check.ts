import { type Finding, finding } from '../base/findings';
import { quote } from '../base/text';
import { areEquivalentPackages } from '../python/frameworks';
import { appliesOn } from '../python/markers';
import type { PythonNeeds } from '../python/needs';
import { packageNameOf } from '../python/requirements';
import { allows, parseFreeze } from '../python/versions';

/** These have another name in the lock, which depends on the CUDA version. */
const NAMED_BY_CUDA = ['dali', 'tensorrt'];

/** Finds a requirement that has changed since the lock was written. `lines` is all of the user's requirements. */
export function* lockFindings({ lock, lockFile, packages }: PythonNeeds, lines: readonly string[]): Generator<Finding> {
  if (!lock) return;
  const locked = [...parseFreeze(lock.pins.join('\n'))];
  // A line with a path or an address has no version in the lock.
  for (const line of [...packages, ...lines].filter((each) => !/[@/]/.test(each) && appliesOn(each, lock.python))) {
    const name = packageNameOf(line);
    if (!name || NAMED_BY_CUDA.includes(name)) continue;
    const [, version] = locked.find(([other]) => other === name || areEquivalentPackages(name, other)) ?? [];
    if (version && allows(line, version)) continue;
    const cause = `the model needs ${quote(line)}, and the lock has ${version ? `version ${version}` : 'no such package'}`;
    yield finding('LOCK_STALE', { file: lockFile }, cause, 'run smserve lock again');
  }
}
