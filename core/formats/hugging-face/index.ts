import type { HandlerFormat } from '../../model/format';
import { codePlaceRepairs } from '../../model/repairs';
import { DEFAULT_VERSIONS } from '../../python/frameworks';
import { MODEL_FN_HOOKS } from '../model-fn/script';
import { tuneAsTorchserve } from '../torchserve/container';
import {
  HUGGING_FACE_CONTAINER,
  HUGGING_FACE_VARIABLES,
  type HuggingFaceSettings,
  MODEL_ID_VARIABLE,
} from './container';
import { recogniseHuggingFace } from './layout';
import { USUAL_PACKAGES } from './needs';
import { pipelineSample } from './sample';
import { pipelineStep } from './step';

/** An archive for AWS's Hugging Face container: a pretrained model that runs as a pipeline, with or without a script. */
export const huggingFace = {
  takes: 'bodies',
  backend: 'huggingface',
  adapter: {
    runsIn: 'python',
    module: 'handlers.huggingface_model',
    className: 'HuggingFaceModel',
    packages: ['torch', 'transformers'],
  },
  recognise: recogniseHuggingFace,
  variables: HUGGING_FACE_VARIABLES,
  layoutSettings: ['hfModelId', 'hfTask', 'hfTrustsCode'],
  hooks: { ...MODEL_FN_HOOKS, otherNames: [] },
  gpu: 'offered',
  isEngine: false,
  runsCode: true,
  awsContainer: undefined,
  imageBackend: {
    name: 'huggingface',
    awsRepository: HUGGING_FACE_CONTAINER.repository,
    extraPackages: USUAL_PACKAGES,
    pins: [`transformers==${DEFAULT_VERSIONS.transformers}`],
    aptPackages: ['ffmpeg'],
  },
  // Describing the pipeline has already checked its files.
  inspect: (_files, model) => model,
  repairs: codePlaceRepairs,
  tune: tuneAsTorchserve,
  downloadVariable: ({ hfModelId }) => hfModelId && MODEL_ID_VARIABLE,
  sampleRequest: pipelineSample,
  asStep: pipelineStep,
} as const satisfies HandlerFormat<HuggingFaceSettings>;
