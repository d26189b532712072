// What a command or a tier of tests can ask for, once the npm packages are installed.
import { inParallel, run, ScriptError } from '../support/run.mjs';
import { installImageNode } from './image-node.mjs';
import { installBase, installFromPyPI, installTorch } from './python.mjs';

/**
 * Brings these parts up to date, all at the same time. A part that is current costs a moment.
 * @param {readonly string[]} names
 * @returns {Promise<void>}
 */
export async function prepare(names) {
  /** @type {Promise<void> | undefined} */
  let base;
  const python = () => {
    base ??= installBase();
    return base;
  };
  /** @type {Record<string, () => Promise<unknown>>} */
  const parts = {
    build: () => run(process.execPath, ['scripts/build.mjs']),
    'image-node': installImageNode,
    python,
    aws: () => python().then(() => installFromPyPI('aws')),
    forests: () => python().then(() => installFromPyPI('forests')),
    tensorflow: () => python().then(() => installFromPyPI('tensorflow')),
    torch: () => python().then(installTorch),
  };
  const tasks = names.map((name) => {
    const part = parts[name];
    if (!part)
      throw new ScriptError(`There is no part '${name}' to set up. Choose from: ${Object.keys(parts).join(', ')}`);
    return part;
  });
  await inParallel(tasks.map((task) => task()));
}
