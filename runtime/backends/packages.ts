import { createRequire } from 'node:module';
import type { RuntimePackage } from '../../core/backends';
import type { ModelSpec } from './backend';

/** Loads a package from where the front found or installed it. None of them is part of the server bundle. */
export function requirePackage<T>(spec: ModelSpec, name: RuntimePackage): T {
  const entry = spec.packages[name];
  if (!entry) throw new Error(`the ${spec.backend} backend was not given ${name}`);
  return createRequire(entry)(entry);
}
