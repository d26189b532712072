// Reads the config that `save_pretrained` writes, for transformers and for diffusers.

import { posix } from 'node:path';
import type { ModelFiles } from './model-files';

export interface PretrainedConfig {
  readonly file: string;
  readonly library: 'transformers' | 'diffusers' | 'peft';
  /** The version that wrote it, such as 4.26.0 or 4.6.0.dev0. The earliest versions record none. */
  readonly version?: string;
  readonly architecture?: string;
  readonly modelType?: string;
  /** Whether the model's classes are Python files beside it, which run only if the user trusts them. */
  readonly hasOwnCode: boolean;
}

/** A config with many labels has a few megabytes. A larger file of this name is something else. */
const MAX_CONFIG_BYTES = 32 * 2 ** 20;

/** Returns undefined if the folder has no such config. Other programs write a `config.json` too. */
export function readPretrainedConfig(files: ModelFiles, folder: string): PretrainedConfig | undefined {
  const [config, index, adapter] = ['config.json', 'model_index.json', 'adapter_config.json'].map((name) => {
    const file = posix.join(folder, name);
    return { file, fields: fieldsOf(files, file) };
  });
  const text = (value: unknown) => (typeof value === 'string' ? value : undefined);
  const version = (value: unknown) => /^\d+\.\d+\.\d+[\w.]*$/.exec(text(value) ?? '')?.[0];
  if (index?.fields._class_name)
    return {
      file: index.file,
      library: 'diffusers',
      version: version(index.fields._diffusers_version),
      hasOwnCode: false,
    };
  const { model_type, architectures, transformers_version, auto_map } = config?.fields ?? {};
  if (config && (transformers_version || (model_type && architectures)))
    return {
      file: config.file,
      library: 'transformers',
      version: version(transformers_version),
      architecture: Array.isArray(architectures) ? text(architectures[0]) : undefined,
      modelType: text(model_type),
      hasOwnCode: Boolean(auto_map),
    };
  // transformers loads the models of timm too, whose configs have none of its own fields.
  if (config?.fields.pretrained_cfg)
    return {
      file: config.file,
      library: 'transformers',
      architecture: 'TimmWrapperForImageClassification',
      modelType: 'timm_wrapper',
      hasOwnCode: false,
    };
  return adapter?.fields.peft_type ? { file: adapter.file, library: 'peft', hasOwnCode: false } : undefined;
}

function fieldsOf(files: ModelFiles, file: string): Record<string, unknown> {
  if (!files.has(file) || files.isDirectory(file) || files.sizeOf(file) > MAX_CONFIG_BYTES) return {};
  try {
    // Python writes these constants into configs, and JSON lacks them.
    return JSON.parse(files.readText(file).replace(/-?\b(Infinity|NaN)\b/g, 'null')) ?? {};
  } catch {
    return {};
  }
}
