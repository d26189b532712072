// Makes a release: runs the checks, sets the version, builds the tarball and the wheel, stores the API as the released
// one, and commits and tags. It never pushes, and it publishes only with --publish.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ACCEPTED_BREAKS, BASELINE, writeBaseline } from './api/baseline.mjs';
import { ASSEMBLY } from './support/jsii.mjs';
import { main, run, ScriptError } from './support/run.mjs';

const USAGE = `Usage: npm run release -- VERSION [--skip-tests] [--publish]

  VERSION       major, minor, patch, or a version such as 1.2.0
  --skip-tests  leave out the linters and the tests, if CI and npm run test:release have passed; the API is still checked
  --publish     also upload to npm and PyPI, with the credentials that npm and uv find`;

const LEVELS = ['major', 'minor', 'patch'];

/**
 * @param {string[]} args
 * @returns {Promise<string>}
 */
const git = (...args) => run('git', args, { capture: true });

/**
 * @param {string} current
 * @param {string} wanted A level or a version.
 * @returns {string}
 */
function nextVersion(current, wanted) {
  const now = current.split('.').map(Number);
  const level = LEVELS.indexOf(wanted);
  if (level < 0 && !/^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$/.test(wanted)) throw new ScriptError(USAGE);
  const next =
    level < 0
      ? wanted.split('.').map(Number)
      : now.map((part, index) => (index < level ? part : index === level ? part + 1 : 0));
  const changed = next.findIndex((part, index) => part !== now[index]);
  if ((next[changed] ?? 0) <= (now[changed] ?? 0)) throw new ScriptError(`${wanted} is not later than ${current}.`);
  // As in npm's caret ranges, the first part that is not zero is the one that announces a breaking change.
  if (existsSync(ACCEPTED_BREAKS) && changed > now.findIndex((part) => part > 0))
    throw new ScriptError(`${ACCEPTED_BREAKS} lists breaking changes, which ${next.join('.')} would not announce.`);
  return next.join('.');
}

/**
 * @param {string} version
 * @returns {Promise<{ tarball: string, wheel: string }>}
 */
async function buildPackages(version) {
  await run('npm', ['version', version, '--no-git-tag-version'], { capture: true });
  // The new version makes the build stale, so this starts from an empty dist/.
  for (const script of ['build.mjs', 'package-python.mjs']) await run(process.execPath, [join('scripts', script)]);
  await run('npm', ['pack', '--silent', '--pack-destination', 'dist'], { capture: true });
  /** @type {(extension: string) => string} */
  const built = (extension) => `./${join('dist', readdirSync('dist').find((name) => name.endsWith(extension)) ?? '')}`;
  return { tarball: built('.tgz'), wheel: built('.whl') };
}

await main(async () => {
  const args = process.argv.slice(2);
  const [wanted, ...extra] = args.filter((arg) => arg !== '--skip-tests' && arg !== '--publish');
  if (!wanted || extra.length > 0) throw new ScriptError(USAGE);
  const version = nextVersion(JSON.parse(readFileSync('package.json', 'utf8')).version, wanted);
  const tag = `v${version}`;
  if (await git('status', '--porcelain')) throw new ScriptError('The working tree has changes; commit them first.');
  if (await git('tag', '--list', tag)) throw new ScriptError(`The tag ${tag} already exists.`);

  const checks = args.includes('--skip-tests') ? ['check:api'] : ['lint', 'check:api', 'test:all'];
  for (const check of checks) await run('npm', ['run', '--silent', check]);

  let packages;
  try {
    packages = await buildPackages(version);
    writeBaseline(ASSEMBLY);
    rmSync(ACCEPTED_BREAKS, { force: true });
    await git('commit', '--all', '--message', `Release ${version}`);
  } catch (error) {
    // The tree was clean when the release began, so only its own edits are undone.
    await git('checkout', 'HEAD', '--', 'package.json', 'package-lock.json', dirname(BASELINE));
    throw error;
  }
  await git('tag', '--annotate', tag, '--message', `Release ${version}`);

  const uploads = [
    ['npm', 'publish', packages.tarball],
    [join('.cache', 'python', 'bin', 'uv'), 'publish', packages.wheel],
  ];
  console.log(`Committed and tagged ${tag}, and wrote ${packages.tarball} and ${packages.wheel}.`);
  if (args.includes('--publish')) {
    await run(process.execPath, [join('scripts', 'setup.mjs'), 'python']);
    for (const [program = '', ...rest] of uploads) await run(program, rest);
  } else
    console.log(`Nothing was published. To publish:\n${uploads.map((words) => `  ${words.join(' ')}`).join('\n')}`);
  console.log('To share the commit and the tag:\n  git push --follow-tags');
});
