// The wheel in a virtual environment of its own, and Python apps that use it.
import { cpSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { EXAMPLE_MODELS, folder, ROOT } from './files';
import { output, run } from './processes';

const { version, peerDependencies, devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

export const VERSION: string = version;
export const [OLDEST_CDK, NEWEST_CDK] = [peerDependencies, devDependencies].map((range) =>
  range['aws-cdk-lib'].slice(1),
);

/** The manual's own example is the app under test. */
export const [, APP] = /```python\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/python.md'), 'utf8'));

export const newProject = (app = APP) => folder({ 'app.py': app, 'cdk.json': '{ "app": "python app.py" }' });

export function projectWithModel(app = APP) {
  const project = newProject(app);
  cpSync(join(EXAMPLE_MODELS, 'pipeline'), join(project, 'model'), { recursive: true });
  return project;
}

/** Builds the wheel, and installs it with the oldest CDK that we support. */
export async function installWheel() {
  await output([process.execPath, join(ROOT, 'scripts/package-python.mjs')]);
  const name = `cdk_sagemaker_serving-${version}-py3-none-any.whl`;
  const wheel = join(folder({ [name]: readFileSync(join(ROOT, 'dist', name)) }), name);
  const venv = folder();
  await output(['python3', '-m', 'venv', venv]);

  const program = (file: string) => join(venv, 'bin', file);
  const pipInstall = (...args: string[]) => output([program('pip'), 'install', '--no-compile', ...args]);
  const activated = {
    PATH: [join(venv, 'bin'), process.env.PATH].join(delimiter),
    // Python would otherwise compile the whole CDK at every synthesis, on a machine that sets this variable.
    PYTHONDONTWRITEBYTECODE: '',
    // This hides jsii's banner about an old Node.
    JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION: process.versions.node.split('.')[0],
  };
  const synth = (cwd: string, ...args: string[]) =>
    run([join(ROOT, 'node_modules/.bin/cdk'), 'synth', '--quiet', '--no-notices', '--no-lookups', ...args], {
      cwd,
      env: activated,
    });
  await pipInstall(wheel, `aws-cdk-lib==${OLDEST_CDK}`);
  return { program, pipInstall, synth };
}

export type Wheel = Awaited<ReturnType<typeof installWheel>>;
