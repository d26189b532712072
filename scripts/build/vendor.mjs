// Bundles the third-party packages that the compiled constructs require into dist/vendor. The package then has no
// dependencies for jsii to carry, and one that ships only as an ES module loads on a Node that cannot `require` those.
// Our own modules stay separate files, so their stack traces and the paths that they take from `__dirname` still hold.
import { readFileSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, posix, resolve } from 'node:path';
import { bundle } from './bundle.mjs';

const VENDOR = join('dist', 'vendor');

/** The statement that TypeScript writes for an import or a re-export: what comes before `require`, and the specifier. */
const COMPILED_IMPORT = /^((?:(?:const|var) [\w$]+ = |exports\.[\w$]+ = )?(?:__\w+\()?)require\("([^".][^"]*)"\)/gm;

/**
 * Rewrites the modules in place to take their packages from the bundle.
 * @param {string[]} modules
 * @returns {Promise<void>}
 */
export async function vendorDependencies(modules) {
  const peers = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).peerDependencies);
  /** @type {Set<string>} */
  const vendored = new Set();
  for (const file of modules) {
    const vendor = posix.relative(dirname(file), VENDOR);
    const code = readFileSync(file, 'utf8').replace(COMPILED_IMPORT, (statement, start, specifier) => {
      if (isBuiltin(specifier) || peers.some((peer) => `${specifier}/`.startsWith(`${peer}/`))) return statement;
      vendored.add(specifier);
      return `${start}require("${vendor}")["${specifier}"]`;
    });
    writeFileSync(file, code);
  }
  // With getters, a process initialises only the packages that it uses.
  const getters = [...vendored].sort().map((specifier) => `get "${specifier}"() { return require("${specifier}"); }`);
  await bundle(VENDOR, {
    stdin: { contents: `module.exports = { ${getters.join(', ')} };`, resolveDir: resolve() },
    outdir: undefined,
    outfile: join(VENDOR, 'index.js'),
  });
}
