// Runs while the image is built, and installs every wheel: an environment for each recipe, and ONNX Runtime's CUDA.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/base/errors';
import { CUDA_FOLDER, ENVIRONMENTS_FOLDER, INDEX_SECRET, readImageSettings } from '../../core/settings/image-settings';
import { readSettings, variableOf } from '../../core/settings/settings';
import { createEnvironment } from '../dependencies/environment';
import { markOf, widenWheelTags, writeMark } from '../dependencies/offline-check';
import { locateUv } from '../installing/uv';
import { withCompilerIfNeeded } from './compiler';
import { installOnnxProvider } from './onnx-provider';

const SCRATCH = '/tmp/smserve-build';

async function main(): Promise<void> {
  const recipes = join(__dirname, 'recipes');
  const image = readImageSettings(__dirname);
  const ids = existsSync(recipes) ? readdirSync(recipes) : [];
  if (!image || (ids.length === 0 && !image.onnxProvider)) return;
  const secret = join('/run/secrets', INDEX_SECRET);
  process.env[variableOf('cacheDirectory')] = SCRATCH;
  const settings = readSettings({
    [variableOf('pythonIndexCredentials')]: existsSync(secret) ? readFileSync(secret, 'utf8') : undefined,
    ...image.variables,
  });
  const print = (_fields: object, message: string) => console.log(message);
  const log = { info: print, warn: print };

  const environments = join(__dirname, '..', ENVIRONMENTS_FOLDER);
  mkdirSync(environments);
  for (const id of ids) {
    console.log(`Installing recipes/${id}`);
    const [environment, recipe] = [join(environments, id), join(recipes, id)];
    const target = { ...settings, hasGpu: image.hasGpu };
    const mark = await markOf(recipe, target);
    await withCompilerIfNeeded(() => {
      rmSync(environment, { recursive: true, force: true });
      return createEnvironment(environment, recipe, target, log);
    }, log);
    writeMark(environment, mark);
    widenWheelTags(environment);
  }
  if (image.onnxProvider) {
    console.log("Installing ONNX Runtime's CUDA provider");
    await installOnnxProvider(image.onnxProvider, join(__dirname, '..', CUDA_FOLDER), SCRATCH, settings, log).catch(
      (error: unknown) => fail("ONNX Runtime's CUDA provider", error),
    );
  }
  // uv stays in the image, to install the requirements of archives that were not known at build time.
  const uv = await locateUv(settings, log);
  if (uv.startsWith(SCRATCH)) copyFileSync(uv, '/usr/local/bin/uv');
  rmSync(SCRATCH, { recursive: true, force: true });
}

function fail(what: string, error: unknown): never {
  console.error(`Cannot install ${what}: ${messageOf(error)}`);
  process.exit(1);
}

main().catch((error: unknown) => fail("the models' Python requirements", error));
