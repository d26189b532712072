import type { ValuesOf } from '../base/setting';
import type { HandlerFormat, TensorFormat } from '../model/format';
import { dali } from './dali';
import { ensemble } from './ensemble';
import { fil } from './fil';
import { handlerStep } from './handler-step';
import { huggingFace } from './hugging-face';
import { identity } from './identity';
import { imageStep } from './image-step';
import { javascript } from './javascript';
import { onnx } from './onnx';
import { poolingStep } from './pooling-step';
import { python } from './python';
import { pythonFunction } from './python-function';
import { pytorchToolkit } from './pytorch-toolkit';
import { scikitLearn } from './scikit-learn';
import { tensorflow } from './tensorflow';
import { tensorflowServing } from './tensorflow-serving';
import { tensorrt } from './tensorrt';
import { tokenizerStep } from './tokenizer-step';
import { topKStep } from './top-k-step';
import { torchscript } from './torchscript';
import { torchserve } from './torchserve';
import { xgboost } from './xgboost';

/** Every format that the bundled runtime serves. Where two could match an archive or a file name, the first wins. */
const REGISTRY = [
  ensemble,
  onnx,
  tensorflow,
  tensorrt,
  python,
  torchscript,
  dali,
  fil,
  javascript,
  identity,
  imageStep,
  tokenizerStep,
  poolingStep,
  topKStep,
  handlerStep,
  pythonFunction,
  torchserve,
  huggingFace,
  xgboost,
  scikitLearn,
  pytorchToolkit,
  ...tensorflowServing,
] as const;

type Registered = (typeof REGISTRY)[number];

export type BackendName = Registered['backend'];

/** The backends that a Node worker must have an adapter for. */
export type NodeBackendName = Extract<Registered, { adapter: { runsIn: 'node' } }>['backend'];

type Intersection<Union> = (Union extends unknown ? (each: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;

type FormatSettingTable = Intersection<Extract<Registered, { takes: 'bodies' }>['variables']['settings']>;

/** The values of the environment variables that formats declare. */
export type FormatSettings = ValuesOf<FormatSettingTable>;

export type Format = TensorFormat | HandlerFormat<FormatSettings>;

export const FORMATS: readonly Format[] = REGISTRY;

export const TENSOR_FORMATS = FORMATS.filter((format) => format.takes === 'tensors');

export const HANDLER_FORMATS = FORMATS.filter((format) => format.takes === 'bodies');

/** Formats that replace the same container share one entry. */
export const CONTAINER_VARIABLES = [...new Set(HANDLER_FORMATS.map(({ variables }) => variables))];

export const FORMAT_SETTINGS: FormatSettingTable = Object.assign(
  {},
  ...CONTAINER_VARIABLES.map(({ settings }) => settings),
);

/** Stands in for a Triton backend that we lack, and for a model whose config does not parse. Neither is ever loaded. */
const UNSUPPORTED: TensorFormat = { ...identity, backend: '', parameters: 'any', inspect: (_files, model) => model };

export function formatOf({ backend }: { readonly backend: string }): Format {
  return FORMATS.find((format) => format.backend === backend) ?? UNSUPPORTED;
}

/** Undefined for a model that takes HTTP bodies. */
export function tensorFormatOf(model: { readonly backend: string }): TensorFormat | undefined {
  const format = formatOf(model);
  return format.takes === 'tensors' ? format : undefined;
}

/** Undefined for a model that takes tensors. */
export function handlerFormatOf(model: { readonly backend: string }): HandlerFormat<FormatSettings> | undefined {
  const format = formatOf(model);
  return format.takes === 'bodies' ? format : undefined;
}

/** Picks the values of the variables that a model's own format declares, which are all that its adapter may read. */
export function formatSettingsOf(
  model: { readonly backend: string },
  settings: FormatSettings,
): Partial<FormatSettings> {
  const declared = handlerFormatOf(model)?.variables.settings ?? {};
  return Object.fromEntries(Object.entries(settings).filter(([name]) => name in declared));
}

/** The variable that makes a model download its weights as it loads, if one is set. It then needs no archive. */
export function downloadVariableOf(settings: Partial<FormatSettings>): string | undefined {
  return HANDLER_FORMATS.map((format) => format.downloadVariable?.(settings)).find(Boolean);
}

export function isEnsemble(model: { readonly backend: string }): boolean {
  return formatOf(model).adapter.runsIn === 'front';
}
