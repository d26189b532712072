// The released API is stored in the repository, so that comparing with it needs neither git history nor a registry.
import { readFileSync, writeFileSync } from 'node:fs';

export const BASELINE = 'api/released.jsii';

/** The keys of the incompatible changes that the next release makes on purpose, one on each line. It need not exist. */
export const ACCEPTED_BREAKS = 'api/accepted-breaks.txt';

/** Keys of the assembly that have no bearing on compatibility. */
const LEFT_OUT = ['locationInModule', 'symbolId', 'dependencyClosure', 'readme'];

/** Of the documentation, jsii-diff reads only these tags. */
const KEPT_TAGS = ['stability', 'deprecated', 'subclassable'];

/**
 * @param {string} key
 * @param {unknown} value
 * @returns {unknown}
 */
function compact(key, value) {
  if (LEFT_OUT.includes(key)) return undefined;
  if (key !== 'docs') return value;
  const tags = Object.entries(/** @type {object} */ (value)).filter(([tag]) => KEPT_TAGS.includes(tag));
  return tags.length > 0 ? Object.fromEntries(tags) : undefined;
}

/**
 * Stores an assembly as the released API, with a line for each type so that a release's diff can be read.
 * @param {string} assembly
 * @returns {void}
 */
export function writeBaseline(assembly) {
  const { types, ...header } = JSON.parse(readFileSync(assembly, 'utf8'), compact);
  const lines = Object.entries(types).map(([name, type]) => `${JSON.stringify(name)}:${JSON.stringify(type)}`);
  writeFileSync(BASELINE, `${JSON.stringify(header).slice(0, -1)},"types":{\n${lines.join(',\n')}\n}}\n`);
}
