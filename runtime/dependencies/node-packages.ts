import { existsSync, readFileSync } from 'node:fs';
import { copyFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { messageOf, ServingError } from '../../core/base/errors';
import { megabytes } from '../../core/base/text';
import { freeBytesIn } from '../../core/files/storage';
import type { RuntimePackage } from '../../core/model/description';
import { manifestWith, readRuntimeManifest } from '../../core/settings/runtime-manifest';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import type { Logger } from '../base/logger';
import { installOnce, run } from '../installing/install';

/** npm only warns of a file that it could not write, and succeeds. */
const UNWRITTEN = /TAR_ENTRY_ERROR.*/;

/**
 * Finds the entry file of a runtime package: the image's copy, or the project's own if that is the pinned version,
 * or else one installed into the cache.
 */
export async function locatePackage(name: RuntimePackage, log: Logger): Promise<string> {
  const manifest = readRuntimeManifest(BUNDLE_DIRECTORY);
  const version = manifest.dependencies[name];
  if (!version) {
    const backend = name === 'onnxruntime-node' ? 'ONNX' : 'STEPS';
    throw new ServingError(
      'INSTALL_FAILED',
      `it needs ${name}, and this image was built without it; add Backend.${backend} to the runtime's backends`,
    );
  }
  const nearby = createRequire(join(BUNDLE_DIRECTORY, 'package.json'));
  const found = nearby.resolve
    .paths(name)
    ?.map((folder) => join(folder, name, 'package.json'))
    .find(existsSync);
  if (found && JSON.parse(readFileSync(found, 'utf8')).version === version) return nearby.resolve(name);

  const lockfile = join(BUNDLE_DIRECTORY, 'package-lock.json');
  const directory = await installOnce(
    {
      area: 'node',
      label: `${name} ${version}`,
      identity: [name, readFileSync(lockfile, 'utf8')],
      async fill(partial) {
        await writeFile(join(partial, 'package.json'), manifestWith(manifest, [name]));
        await copyFile(lockfile, join(partial, 'package-lock.json'));
        // The only install script among these downloads CUDA libraries, and fails where it cannot.
        const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--no-global', '--include=optional'];
        await run('npm', ['install', '--prefix', partial, '--loglevel=warn', ...flags], {
          cwd: partial,
          failure: UNWRITTEN,
        });
        await assertLoads(name, partial);
      },
    },
    log,
  );
  return createRequire(join(directory, 'package.json')).resolve(name);
}

/** npm also passes over a platform's binary that it cannot download or has no room for, and says nothing. */
async function assertLoads(name: string, directory: string): Promise<void> {
  const script = 'try { require(process.argv[1]) } catch (error) { console.error(error.message); process.exit(1) }';
  await run(process.execPath, ['-e', script, name], { cwd: directory }).catch((error: unknown) => {
    const room = `the disk of ${dirname(directory)}, which has ${megabytes(freeBytesIn(directory))} free`;
    const reason = messageOf(error).split('\n')[0];
    throw new Error(`what npm installed does not load (${reason}); check the network, and make room on ${room}`, {
      cause: error,
    });
  });
}
