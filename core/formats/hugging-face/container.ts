// What AWS's Hugging Face container gives a model.

import { anyText, type ValuesOf, type ValueType } from '../../base/setting';
import type { ContainerVariables } from '../../model/format';
import type { Container } from '../model-fn/describe';
import { IN_PYTORCH_CONTAINER, PYTORCH_VARIABLES } from '../torchserve/container';

export const MODEL_ID_VARIABLE = 'HF_MODEL_ID';

/** The container takes more spellings than true and false. */
const yesOrNo: ValueType<boolean> = {
  expected: 'true or false',
  parse: (value) => /^(y|yes|t|true|on|1)$/i.test(value),
};

export const HUGGING_FACE_VARIABLES = {
  settings: {
    ...PYTORCH_VARIABLES.settings,
    hfTask: { variables: ['HF_TASK'], type: anyText },
    hfModelId: { variables: [MODEL_ID_VARIABLE], type: anyText },
    hfRevision: { variables: ['HF_MODEL_REVISION'], type: anyText },
    hfTrustsCode: { variables: ['HF_TRUST_REMOTE_CODE'], type: yesOrNo, fallback: false },
  },
  timeouts: [],
  pattern: /^(MMS_|HF_OPTIMUM_)/,
} as const satisfies ContainerVariables;

export type HuggingFaceSettings = ValuesOf<typeof HUGGING_FACE_VARIABLES.settings>;

export const HUGGING_FACE_CONTAINER: Container = {
  backend: 'huggingface',
  title: 'Hugging Face',
  repository: 'huggingface-pytorch-inference',
  preinstalled: {
    ...IN_PYTORCH_CONTAINER,
    accelerate: ['accelerate'],
    diffusers: ['accelerate', 'diffusers'],
    huggingface_hub: ['huggingface-hub'],
    librosa: ['librosa'],
    peft: ['peft'],
    safetensors: ['safetensors'],
    sentencepiece: ['sentencepiece'],
    soundfile: ['soundfile'],
    timm: ['timm'],
    tokenizers: ['tokenizers'],
  },
};
