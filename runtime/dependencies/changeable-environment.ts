// Code that runs pip gets an environment of its own to change, on top of the one that it shares with other models.

import { existsSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { type InstallLog, installOnce, run, runInstaller } from '../installing/install';
import { interpreterIn, sitePackagesIn } from '../installing/installer';
import { hasWholeWheels } from '../installing/wheel-records';
import type { Python } from './python';

const LIST_SITES = 'import json, site, sys; print(json.dumps([p for p in sys.path if p.endswith("-packages")]))';
const OWN_SITE = 'import sysconfig; print(sysconfig.get_path("purelib"))';

/** pip's own launchers name the folder that they were made in, which is then renamed. */
const PIP = '#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n';

const LAUNCHERS = ['pip', 'pip3'];
const SHARED = 'shared-environment.pth';

/** pip may replace any package, itself included, so those are checked against its own records instead. */
const mayChange = (path: string) => !(path === 'pyvenv.cfg' || path.startsWith('bin/python') || path.endsWith(SHARED));

async function isUsable(environment: string): Promise<boolean> {
  const site = sitePackagesIn(environment);
  const hasLaunchers = LAUNCHERS.every(
    (name) => statSync(join(environment, 'bin', name), { throwIfNoEntry: false })?.size,
  );
  return hasLaunchers && [interpreterIn(environment), join(site, 'pip')].every(existsSync) && hasWholeWheels(site);
}

/** `identity` tells one model's code from another's, so that neither sees what the other has installed. */
export async function changeable(base: Python, identity: unknown, log: InstallLog): Promise<Python> {
  const fill = async (partial: string) => {
    await runInstaller(base.executable, ['-m', 'venv', partial]);
    const sites: string[] = JSON.parse(await run(base.executable, ['-c', LIST_SITES]));
    const own = (await run(interpreterIn(partial), ['-c', OWN_SITE])).trim();
    const lines = sites.map((site) => `import site; site.addsitedir(${JSON.stringify(site)})\n`);
    await writeFile(join(own, SHARED), lines.join(''));
    for (const name of LAUNCHERS) await writeFile(join(partial, 'bin', name), PIP, { mode: 0o755 });
  };
  const label = "an environment for the code's own pip";
  const directory = await installOnce(
    { area: 'python', label, identity: [base.executable, identity], fill, mayChange, isUsable },
    log,
  );
  const PATH = [join(directory, 'bin'), base.variables?.PATH ?? process.env.PATH].join(delimiter);
  // A pip config of the user's could otherwise send an install to the user's own folders.
  const elsewhere = { PIP_USER: 'false', PIP_TARGET: undefined, PIP_PREFIX: undefined, VIRTUAL_ENV: directory };
  return { executable: interpreterIn(directory), variables: { ...base.variables, ...elsewhere, PATH } };
}
