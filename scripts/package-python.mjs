// Writes the wheel into dist/: the bindings that jsii generates from the build, and the `smserve` command.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { filesIn } from './build/stamp.mjs';
import { createJsiiProject, runJsiiTool } from './support/jsii.mjs';
import { main, run, ScriptError, withTemporaryFolder } from './support/run.mjs';

const COMMAND_PACKAGE = 'cdk_sagemaker_serving_cli';

/** The setup.py that jsii-pacmak generates holds all its arguments as one JSON string. */
const SETUP_ARGUMENTS = /(?<=json\.loads\(\s*""").*?(?=""")/s;

/**
 * @param {string} project
 * @returns {Promise<string>} The folder of the generated Python project.
 */
async function generateBindings(project) {
  const { files } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const path of ['LICENSE', ...files].filter(existsSync)) cpSync(path, join(project, path), { recursive: true });
  createJsiiProject(project);
  await runJsiiTool('jsii-pacmak', ['--targets=python', '--code-only', '--outdir=out', '--no-npmignore'], project);
  return join(project, 'out', 'python');
}

/**
 * The command gets its own copy of the server. The bindings' copy is in a tarball that only jsii unpacks.
 * @param {string} python
 * @returns {string[]} The data files of the command's package.
 */
function addCommand(python) {
  const folder = join(python, 'src', COMMAND_PACKAGE);
  const { bin, engines } = JSON.parse(readFileSync('package.json', 'utf8'));
  cpSync(dirname(bin.smserve), join(folder, dirname(bin.smserve)), { recursive: true });
  cpSync(join('bin', 'smserve.py'), join(folder, '__main__.py'));
  writeFileSync(join(folder, '__init__.py'), '');
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ bin, engines }));
  return filesIn(folder).map((file) => relative(folder, file));
}

/**
 * @param {string} python
 * @param {string[]} commandFiles
 * @returns {void}
 */
function completeMetadata(python, commandFiles) {
  const file = join(python, 'setup.py');
  const script = readFileSync(file, 'utf8');
  const [generated] = SETUP_ARGUMENTS.exec(script) ?? [];
  if (!generated) throw new ScriptError('The setup.py from jsii-pacmak has changed its form; adapt SETUP_ARGUMENTS.');
  const setup = JSON.parse(generated);
  setup.packages.push(COMMAND_PACKAGE);
  setup.package_data[COMMAND_PACKAGE] = commandFiles;
  setup.entry_points = { console_scripts: [`smserve = ${COMMAND_PACKAGE}.__main__:main`] };
  if (!JSON.parse(readFileSync('package.json', 'utf8')).repository) {
    // These would hold the placeholder that jsii was given.
    delete setup.url;
    delete setup.project_urls;
  }
  writeFileSync(
    file,
    script.replace(SETUP_ARGUMENTS, () => JSON.stringify(setup, undefined, 4)),
  );
  cpSync(join('docs', 'python.md'), join(python, 'README.md'));
}

await main(() =>
  withTemporaryFolder(async (scratch) => {
    const python = await generateBindings(join(scratch, 'project'));
    completeMetadata(python, addCommand(python));

    // A system's Python often has no pip, and a virtual environment always does.
    const [venv, wheels] = [join(scratch, 'venv'), join(scratch, 'wheels')];
    await run('python3', ['-m', 'venv', venv]);
    const flags = ['--quiet', '--disable-pip-version-check', '--no-deps', '--wheel-dir', wheels];
    await run(join(venv, 'bin', 'python'), ['-m', 'pip', 'wheel', ...flags, python]);
    for (const name of readdirSync(wheels)) {
      cpSync(join(wheels, name), join('dist', name));
      console.log(`Wrote ${join('dist', name)}`);
    }
  }),
);
