// Lints the direction of imports: between the top-level folders, between the layers inside each, and against cycles.
// Type-only imports count too, since they tie one folder's design to another's. docs/architecture.md draws the arrows.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';

/**
 * What each top-level folder may import, and its layers from the lowest up. A layer may import only those before it.
 * `.` stands for the files that lie directly in the folder.
 * @type {Record<string, { imports: string[], layers: string }>}
 */
const FOLDERS = {
  core: {
    imports: [],
    layers: 'base files config python gpu model provenance formats settings triton serving checks archive',
  },
  toolchain: {
    imports: ['core'],
    layers: 'deployment diagnosis samples tracing code-checks preflight image aws-containers hub pipeline packing',
  },
  runtime: {
    imports: ['core'],
    layers:
      'base tensors . protocol backends installing resolution dependencies image workers metrics model threads ensembles pool scheduling repository http fronts server',
  },
  lib: { imports: ['toolchain', 'core'], layers: 'common endpoint monitoring model hosting updates deploy patterns .' },
  lambda: { imports: ['toolchain', 'core'], layers: '.' },
  cli: { imports: ['runtime', 'toolchain', 'core'], layers: 'shared app local async watch invoke cost check .' },
};

/**
 * @param {string} folder
 * @returns {string[]}
 */
function sourcesIn(folder) {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
  return names
    .filter((name) => name.endsWith('.ts') && !name.includes('node_modules'))
    .map((name) => posix.join(folder, name));
}

/**
 * The project's own source files that a file imports.
 * @param {string} file
 * @returns {string[]}
 */
function importsOf(file) {
  return ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.flatMap(({ fileName }) => {
    const path = posix.join(file, '..', fileName).replace(/\.js$/, '');
    return (fileName.startsWith('.') && [`${path}.ts`, `${path}/index.ts`].find((each) => existsSync(each))) || [];
  });
}

/**
 * Says what is wrong with an import, if it runs against the arrows.
 * @param {string} from
 * @param {string} to
 * @returns {string | undefined}
 */
function wrongDirection(from, to) {
  const [top = '', layer = '.'] = posix.dirname(from).split('/');
  const [otherTop = '', otherLayer = '.'] = posix.dirname(to).split('/');
  const { imports = [], layers = '' } = FOLDERS[top] ?? {};
  if (top !== otherTop)
    return imports.includes(otherTop) ? undefined : `${top} may import only ${imports.join(', ') || 'itself'}`;
  const order = layers.split(' ');
  const unlisted = [layer, otherLayer].find((name) => !order.includes(name));
  if (unlisted) return `${top}/${unlisted} is no layer; add it to scripts/check-imports.mjs`;
  return order.indexOf(otherLayer) > order.indexOf(layer) ? `${otherLayer} is a layer above ${layer}` : undefined;
}

/**
 * Finds one cycle in a graph, if it has any.
 * @param {(readonly [string, string])[]} edges
 * @returns {string[] | undefined}
 */
function findCycle(edges) {
  const cleared = new Set();
  /** @type {(node: string, path: string[]) => string[] | undefined} */
  const visit = (node, path) => {
    if (path.includes(node)) return [...path.slice(path.indexOf(node)), node];
    if (cleared.has(node)) return undefined;
    for (const [from, to] of edges) {
      const cycle = from === node && to !== node && visit(to, [...path, node]);
      if (cycle) return cycle;
    }
    cleared.add(node);
    return undefined;
  };
  return edges.map(([from]) => visit(from, [])).find(Boolean);
}

const edges = Object.keys(FOLDERS)
  .flatMap(sourcesIn)
  .flatMap((from) => importsOf(from).map((to) => /** @type {const} */ ([from, to])));
const cycles = [edges, edges.map(([from, to]) => /** @type {const} */ ([posix.dirname(from), posix.dirname(to)]))].map(
  findCycle,
);
const problems = [
  ...edges.flatMap(([from, to]) => {
    const reason = wrongDirection(from, to);
    return reason ? `${from} imports ${to}, but ${reason}` : [];
  }),
  ...cycles.flatMap((cycle) => (cycle ? `these import each other: ${cycle.join(' -> ')}` : [])),
];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
