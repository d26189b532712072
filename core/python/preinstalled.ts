// Scripts for AWS's containers import packages that those containers have preinstalled, so their requirements omit
// them.
import type { PythonImport } from './scan';

/** Maps a module, with all its submodules, to the packages that importing it needs. */
export type Preinstalled = Readonly<Record<string, readonly string[]>>;

export const IN_EVERY_CONTAINER: Preinstalled = {
  boto3: ['boto3'],
  botocore: ['boto3'],
  dateutil: ['python-dateutil'],
  packaging: ['packaging'],
  pkg_resources: ['setuptools<82'],
  requests: ['requests'],
  setuptools: ['setuptools'],
  six: ['six'],
  urllib3: ['urllib3'],
  yaml: ['pyyaml'],
};

export function packagesFor(imports: readonly Pick<PythonImport, 'module' | 'names'>[], table: Preinstalled): string[] {
  const modules = imports.flatMap(({ module, names }) => [`${module}.`, ...names.map((name) => `${module}.${name}.`)]);
  return Object.entries(table).flatMap(([known, packages]) =>
    modules.some((module) => module.startsWith(`${known}.`)) ? packages : [],
  );
}
