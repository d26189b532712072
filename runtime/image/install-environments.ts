// Runs while the image is built, and makes a Python environment from each recipe beside it.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors';
import { INDEX_SECRET } from '../../core/image/context';
import { ENVIRONMENTS_FOLDER, readImageSettings } from '../../core/image/settings';
import { DEFAULT_VERSIONS } from '../../core/python/frameworks';
import { readSettings, variableOf } from '../../core/settings';
import { createEnvironment } from '../dependencies/environment';
import { locateUv } from '../dependencies/uv';

const SCRATCH = '/tmp/smserve-build';

async function main(): Promise<void> {
  const recipes = join(__dirname, 'recipes');
  const image = readImageSettings(__dirname);
  if (!image || !existsSync(recipes)) return;
  const secret = join('/run/secrets', INDEX_SECRET);
  process.env[variableOf('cacheDirectory')] = SCRATCH;
  const settings = readSettings({
    [variableOf('pythonVersion')]: DEFAULT_VERSIONS.python,
    [variableOf('pythonIndexCredentials')]: existsSync(secret) ? readFileSync(secret, 'utf8') : undefined,
    ...image.variables,
  });
  const say = (_fields: object, message: string) => console.log(message);
  const log = { info: say, warn: say };

  const environments = join(__dirname, '..', ENVIRONMENTS_FOLDER);
  mkdirSync(environments);
  for (const id of readdirSync(recipes)) {
    console.log(`Installing recipes/${id}`);
    await createEnvironment(join(environments, id), join(recipes, id), { ...settings, hasGpu: image.hasGpu }, log);
  }
  // For the archives that the build could not see.
  const uv = await locateUv(settings, log);
  if (uv.startsWith(SCRATCH)) copyFileSync(uv, '/usr/local/bin/uv');
  rmSync(SCRATCH, { recursive: true, force: true });
}

main().catch((error: unknown) => {
  console.error(`Cannot install the models' Python requirements: ${messageOf(error)}`);
  process.exitCode = 1;
});
