import { createRequire } from 'node:module';
import type { RuntimePackage } from '../../core/model/description';
import type { ModelSpec } from './backend';

/** Where the front found or installed a package. None of them is part of the server bundle. */
export function packageEntry(spec: ModelSpec, name: RuntimePackage): string {
  const entry = spec.packages[name];
  if (!entry) throw new Error(`the ${spec.backend} backend was not given ${name}`);
  return entry;
}

export function requirePackage<T>(spec: ModelSpec, name: RuntimePackage): T {
  const entry = packageEntry(spec, name);
  return createRequire(entry)(entry);
}
