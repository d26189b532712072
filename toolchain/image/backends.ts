// The backends that users can declare for archives that cannot be read at synthesis, such as those in a bucket.

import { ServingError } from '../../core/base/errors';
import { quote, suggest } from '../../core/base/text';
import { FORMATS } from '../../core/formats/registry';
import type { RuntimePackage } from '../../core/model/description';
import { awsImageNamed } from '../../core/python/aws-images';

export const IMAGE_BACKENDS = [...new Set(FORMATS.flatMap(({ imageBackend }) => imageBackend?.name ?? []))];

export interface BackendPackages {
  readonly npm: readonly RuntimePackage[];
  /** The packages of its Python environment. Undefined where it needs no such environment. */
  readonly python?: readonly string[];
  /** The versions to prefer for those. */
  readonly pins: readonly string[];
  readonly apt: readonly string[];
}

/** The backend of the archives that were made for one of AWS's images. */
export function backendOfImage(name: string | undefined): string | undefined {
  const repository = awsImageNamed(name)?.repository;
  return (
    repository && FORMATS.find(({ imageBackend }) => imageBackend?.awsRepository === repository)?.imageBackend?.name
  );
}

/** What the image must hold for all the formats that share a backend's name. */
export function packagesOfBackend(name: string): BackendPackages {
  const formats = FORMATS.filter(({ imageBackend }) => imageBackend && imageBackend.name === name);
  if (formats.length === 0)
    throw new ServingError('USAGE', `backends has ${quote(String(name))}; ${suggest(String(name), IMAGE_BACKENDS)}`);
  const python = formats.flatMap(({ adapter, imageBackend }) =>
    adapter.runsIn === 'python' ? [[...adapter.packages, ...(imageBackend?.extraPackages ?? [])]] : [],
  );
  return {
    npm: formats.flatMap(({ adapter }) => (adapter.runsIn === 'node' ? adapter.packages : [])),
    python: python.length > 0 ? python.flat() : undefined,
    pins: formats.flatMap(({ imageBackend }) => imageBackend?.pins ?? []),
    apt: formats.flatMap(({ imageBackend }) => imageBackend?.aptPackages ?? []),
  };
}
