import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * This file holds the settings that an image was built with, as environment variables. They are the server's defaults.
 */
export const IMAGE_SETTINGS_FILE = 'image.json';

export interface ImageSettings {
  readonly hasGpu: boolean;
  /** The version of ONNX Runtime whose CUDA provider it holds, if it holds one. */
  readonly onnxProvider?: string;
  readonly variables: Readonly<Record<string, string>>;
}

/** Returns undefined outside an image. */
export function readImageSettings(directory: string): ImageSettings | undefined {
  const file = join(directory, IMAGE_SETTINGS_FILE);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

/** The folder beside the server that holds an environment for each recipe, by its id. */
export const ENVIRONMENTS_FOLDER = 'environments';

/** The folder beside the server that holds ONNX Runtime's CUDA provider, and the libraries that it needs. */
export const CUDA_FOLDER = 'cuda';

/** The id of the build secret that holds `user:password` for a private index. */
export const INDEX_SECRET = 'python-index';
