import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimePackage } from '../model/description';

/** The runtime's own `package.json`, which pins the packages that stay outside the server bundle. */
export interface RuntimeManifest {
  readonly dependencies: Partial<Record<RuntimePackage, string>>;
}

export function readRuntimeManifest(bundleDirectory: string): RuntimeManifest {
  return JSON.parse(readFileSync(join(bundleDirectory, 'package.json'), 'utf8'));
}

/**
 * Writes the manifest with only some of its packages. With the full lockfile beside it, npm installs those at the
 * locked versions.
 */
export function manifestWith(manifest: RuntimeManifest, packages: readonly RuntimePackage[]): string {
  const kept = Object.entries(manifest.dependencies).filter(([name]) => packages.includes(name as RuntimePackage));
  return `${JSON.stringify({ ...manifest, dependencies: Object.fromEntries(kept) }, undefined, 2)}\n`;
}
