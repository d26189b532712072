// Deploys examples to a real account, lets their smoke tests judge them, and removes them whatever happens.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** These examples can be deployed without downloading a model first. */
const DEFAULT_EXAMPLES = ['digits', 'tensorflow-serving', 'many-saved-models'];

const USAGE = `This creates SageMaker endpoints in your AWS account, which cost money until it has removed them.
It needs Docker, your AWS credentials, a bootstrapped region, and quota for three ml.g5.xlarge, an ml.c7i.large and an ml.c7i.xlarge.

  npm run test:aws -- --yes [EXAMPLE or APP.js ...] [--FLAG=VALUE for cdk deploy ...]

The examples are ${DEFAULT_EXAMPLES.join(', ')}, unless you name others.`;

/**
 * @param {string[]} args
 * @returns {boolean}
 */
function succeeds(...args) {
  return spawnSync(process.execPath, args, { stdio: 'inherit' }).status === 0;
}

/**
 * @param {string} assembly
 * @returns {string[]}
 */
function endpointsIn(assembly) {
  return readdirSync(assembly)
    .filter((file) => file.endsWith('.template.json'))
    .flatMap((file) => Object.values(JSON.parse(readFileSync(join(assembly, file), 'utf8')).Resources ?? {}))
    .flatMap(({ Type, Properties }) => (Type === 'AWS::SageMaker::Endpoint' ? Properties.EndpointName : []));
}

/**
 * @param {string} app
 * @param {string[]} flags
 * @returns {string}
 */
function tryApp(app, flags) {
  const [cdk, assembly] = ['node_modules/aws-cdk/bin/cdk', mkdtempSync(join(tmpdir(), 'smserve-aws-'))];
  const common = ['--no-notices', '--app', assembly];
  try {
    const env = { ...process.env, SMSERVE_APP: app };
    const synth = [cdk, 'synth', '--quiet', '--no-notices', '--output', assembly, '--app', 'node "$SMSERVE_APP"'];
    if (spawnSync(process.execPath, synth, { stdio: 'inherit', env }).status !== 0) return 'FAILED to synthesise';
    const isDeployed = succeeds(cdk, 'deploy', ...common, '--all', '--require-approval', 'never', ...flags);
    if (!isDeployed) for (const name of endpointsIn(assembly)) succeeds('dist/smserve/smserve.js', 'diagnose', name);
    const isRemoved = succeeds(cdk, 'destroy', ...common, '--all', '--force');
    return `${isDeployed ? 'passed' : 'FAILED'}, and ${isRemoved ? 'was removed' : 'FAILED to be removed: delete its stack yourself'}`;
  } finally {
    rmSync(assembly, { recursive: true, force: true });
  }
}

const args = process.argv.slice(2);
process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const named = args.filter((arg) => !arg.startsWith('-'));
const apps = (named.length > 0 ? named : DEFAULT_EXAMPLES).map((name) => ({
  name,
  file: name.endsWith('.js') ? name : name === 'digits' ? 'dist/bin/app.js' : `dist/examples/${name}/app.js`,
}));
const absent = apps.find(({ file }) => !existsSync(file));
if (absent || !args.includes('--yes')) {
  console.error(absent ? `There is no ${absent.file}.\n\n${USAGE}` : USAGE);
  process.exit(1);
}
// Ctrl-C still ends the command that is running, and its stack is then removed.
process.on('SIGINT', () => process.exit(130));
const flags = args.filter((arg) => arg.startsWith('-') && arg !== '--yes');
const outcomes = [];
for (const { name, file } of apps) {
  outcomes.push(`${name}: ${tryApp(file, flags)}`);
  // Lets a Ctrl-C that came meanwhile end the run.
  await new Promise((resolve) => setTimeout(resolve, 10));
}
console.log(`\n${outcomes.join('\n')}`);
process.exitCode = Number(outcomes.some((outcome) => outcome.includes('FAILED')));
