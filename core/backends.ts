import type { ModelConfig } from './config/types';

/** A package of the runtime's own manifest, which stays outside the server bundle. */
export type RuntimePackage = 'onnxruntime-node' | 'sharp' | 'tokenizers' | 'jiti';

export interface BackendTraits {
  /** The names that its model file may have, in order of preference. Empty where it needs none. */
  readonly files: readonly string[];
  readonly packages?: readonly RuntimePackage[];
  /** Set for a backend that runs in Python: the packages that every model of it needs. */
  readonly python?: readonly string[];
  /** `offered` is code that is told of a GPU and may ignore it. `only` cannot run without one. */
  readonly gpu?: 'used' | 'offered' | 'only';
  /** A native engine: it keeps no state, runs a batch as one joined request, and can use many threads for it. */
  readonly isEngine?: true;
  /** It runs the user's own code, and each worker holds its own copy of what that loads. */
  readonly runsCode?: true;
  /** It takes and gives HTTP bodies, not tensors. An archive's layout selects it, and no config can. */
  readonly takesBodies?: true;
}

/** The backends that the bundled runtime has. */
export const BACKENDS = {
  ensemble: { files: [] },
  onnxruntime: { files: ['model.onnx'], packages: ['onnxruntime-node'], gpu: 'used', isEngine: true },
  tensorflow: {
    files: ['model.savedmodel', 'model.graphdef', 'saved_model.pb'],
    python: ['tensorflow'],
    gpu: 'used',
    isEngine: true,
  },
  tensorrt: { files: ['model.plan'], python: ['tensorrt', 'cuda-bindings'], gpu: 'only', isEngine: true },
  python: { files: ['model.py'], python: [], gpu: 'offered', runsCode: true },
  pytorch: { files: ['model.pt'], python: ['torch'], gpu: 'used', isEngine: true },
  dali: { files: ['model.dali', 'dali.py'], python: ['dali'], gpu: 'used' },
  javascript: {
    files: ['model.ts', 'model.mts', 'model.js', 'model.mjs', 'model.cjs'],
    packages: ['jiti'],
    runsCode: true,
  },
  identity: { files: [] },
  smserve_image: { files: [], packages: ['sharp'] },
  smserve_tokenizer: { files: ['tokenizer.json'], packages: ['tokenizers'] },
  tensorflow_serving: { files: [], python: ['tensorflow', 'requests'], gpu: 'used', isEngine: true, takesBodies: true },
  tensorflow_handler: { files: [], python: ['tensorflow', 'requests'], runsCode: true, takesBodies: true },
  pytorch_toolkit: { files: [], python: [], gpu: 'offered', runsCode: true, takesBodies: true },
  torchserve: { files: [], python: [], gpu: 'offered', runsCode: true, takesBodies: true },
} as const satisfies Record<string, BackendTraits>;

export type BackendName = keyof typeof BACKENDS;

/** The backends that a config can name. */
export const CONFIG_BACKENDS = Object.keys(BACKENDS).filter((name) => !traitsOf(name).takesBodies);

/** Model files of other Triton backends. Knowing them lets a refusal name the backend. */
const FOREIGN_FILES: Readonly<Record<string, string>> = { 'model.xml': 'openvino', 'model.pt2': 'torch_aoti' };

const PLATFORMS: readonly { platform: string; backend: string; file?: string }[] = [
  { platform: 'ensemble', backend: 'ensemble' },
  { platform: 'onnxruntime_onnx', backend: 'onnxruntime' },
  { platform: 'tensorflow_graphdef', backend: 'tensorflow', file: 'model.graphdef' },
  { platform: 'tensorflow_savedmodel', backend: 'tensorflow' },
  { platform: 'tensorrt_plan', backend: 'tensorrt' },
  { platform: 'pytorch_libtorch', backend: 'pytorch' },
];

/** A backend that is not ours has no traits. */
export function traitsOf(backend: string): BackendTraits {
  return Object.hasOwn(BACKENDS, backend) ? BACKENDS[backend as BackendName] : { files: [] };
}

/** The backend that a config names, directly or through its platform. */
export function declaredBackend(config: ModelConfig): string | undefined {
  if (config.ensemble_scheduling) return 'ensemble';
  if (config.platform === 'torch_aoti') return config.platform;
  if (config.backend) return config.backend === 'typescript' ? 'javascript' : config.backend;
  return PLATFORMS.find(({ platform }) => platform === config.platform)?.backend ?? (config.platform || undefined);
}

/** The backend that a model file's name implies. A tokenizer file implies none, as many models keep one beside them. */
export function backendOfFiles(exists: (name: string) => boolean): string | undefined {
  const ours = CONFIG_BACKENDS.find((name) => name !== 'smserve_tokenizer' && traitsOf(name).files.some(exists));
  return ours ?? Object.entries(FOREIGN_FILES).find(([file]) => exists(file))?.[1];
}

/** The `platform` that Triton reports for a backend with this model file. Empty where it has none. */
export function platformOf(backend: string, modelFile = ''): string {
  const isNamedLike = (file: string) => modelFile.endsWith(file.slice(file.indexOf('.')));
  return PLATFORMS.find((each) => each.backend === backend && (!each.file || isNamedLike(each.file)))?.platform ?? '';
}
