import type { ModelConfig } from './config/types';

/** A package of the runtime's own manifest, which stays outside the server bundle. */
export type RuntimePackage = 'onnxruntime-node' | 'sharp' | 'tokenizers' | 'jiti';

export interface BackendTraits {
  /** The names that its model file may have, in order of preference. Empty where it needs none. */
  readonly files: readonly string[];
  readonly packages: readonly RuntimePackage[];
  readonly usesGpu: boolean;
}

/** The backends that the bundled runtime has. */
export const BACKENDS = {
  ensemble: { files: [], packages: [], usesGpu: false },
  onnxruntime: { files: ['model.onnx'], packages: ['onnxruntime-node'], usesGpu: true },
  python: { files: ['model.py'], packages: [], usesGpu: true },
  javascript: {
    files: ['model.ts', 'model.mts', 'model.js', 'model.mjs', 'model.cjs'],
    packages: ['jiti'],
    usesGpu: false,
  },
  identity: { files: [], packages: [], usesGpu: false },
  smserve_image: { files: [], packages: ['sharp'], usesGpu: false },
  smserve_tokenizer: { files: ['tokenizer.json'], packages: ['tokenizers'], usesGpu: false },
} as const satisfies Record<string, BackendTraits>;

export type BackendName = keyof typeof BACKENDS;

/** Model files of other Triton backends. Knowing them lets a refusal name the backend. */
const FOREIGN_FILES: Readonly<Record<string, string>> = {
  'model.savedmodel': 'tensorflow',
  'saved_model.pb': 'tensorflow',
  'model.graphdef': 'tensorflow',
  'model.plan': 'tensorrt',
  'model.xml': 'openvino',
  'model.pt': 'pytorch',
  'model.dali': 'dali',
};

const BACKEND_OF_PLATFORM = new Map([
  ['ensemble', 'ensemble'],
  ['onnxruntime_onnx', 'onnxruntime'],
  ['tensorflow_savedmodel', 'tensorflow'],
  ['tensorflow_graphdef', 'tensorflow'],
  ['tensorrt_plan', 'tensorrt'],
  ['pytorch_libtorch', 'pytorch'],
  ['torch_aoti', 'pytorch'],
]);

export function traitsOf(backend: string): BackendTraits | undefined {
  return Object.hasOwn(BACKENDS, backend) ? BACKENDS[backend as BackendName] : undefined;
}

/** The backend that a config names, directly or through its platform. */
export function declaredBackend(config: ModelConfig): string | undefined {
  if (config.ensemble_scheduling) return 'ensemble';
  if (config.backend) return config.backend === 'typescript' ? 'javascript' : config.backend;
  return BACKEND_OF_PLATFORM.get(config.platform) ?? (config.platform || undefined);
}

/** The backend that a model file's name implies. A tokenizer file implies none, as many models keep one beside them. */
export function backendOfFiles(exists: (name: string) => boolean): string | undefined {
  const ours = (['onnxruntime', 'python', 'javascript'] as const).find((name) => BACKENDS[name].files.some(exists));
  return ours ?? Object.entries(FOREIGN_FILES).find(([file]) => exists(file))?.[1];
}

/** The `platform` that Triton reports for a backend. Empty where it has none. */
export function platformOf(backend: string): string {
  return [...BACKEND_OF_PLATFORM].find(([, named]) => named === backend)?.[0] ?? '';
}
