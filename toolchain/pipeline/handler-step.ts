// A step that is an archive for one of AWS's framework containers, which gets its input as an HTTP body.

import { quote } from '../../core/base/text';
import { handlerStep } from '../../core/formats/handler-step';
import { HANDLER_FOLDER } from '../../core/formats/handler-step/settings';
import { handlerFormatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import type { StepForm, StepTensor } from '../../core/model/format';
import { INTEGERS, type Port, refuse, withDeclared } from './ports';
import type { ReadStep } from './read-step';
import type { StepSpec } from './spec';

/** A body of this many rows is far below any size limit, and spares a forest the cost of many small requests. */
const BATCH_SIZE = 256;

const [JSON_TYPE, CSV_TYPE] = ['application/json', 'text/csv'];

export function readHandler(spec: StepSpec, folder: string, model: ModelDescription): ReadStep {
  const usual = handlerFormatOf(model)?.asStep?.(model);
  if (!usual)
    refuse(
      spec,
      `a model of the backend ${quote(model.backend)} cannot be a step in this form`,
      "give the model's own file or folder, and make any script a Step.script",
    );
  const contentType = spec.contentType ?? contentTypeOf(model);
  const form = formFor(usual, contentType);
  const takesNumbers = form.input.shape !== undefined && !form.input.datatype;
  const input = { ...portOf(form.input), ...(takesNumbers && { datatypes: ['FP64', 'FP32', 'FP16', ...INTEGERS] }) };
  const outputs = withDeclared(spec, 'output', form.outputs.map(portOf), 'guessed');
  // A script may compare the rows of a request, or answer them all with one object.
  const batchSize = spec.maxBatchSize ?? (model.handler?.script && form.body !== 'file' ? 0 : BATCH_SIZE);
  return {
    spec,
    modelName: spec.name,
    inputs: withDeclared(spec, 'input', [input], 'all'),
    outputs: () => outputs,
    batchSize,
    keepsRowsApart: batchSize > 0,
    config: { backend: handlerStep.backend },
    parameters: { body: form.body, content_type: contentType },
    links: { [`${spec.name}/${HANDLER_FOLDER}`]: folder },
  };
}

/** What its script is seen to accept, or else the image or the audio that its format takes. */
function contentTypeOf(model: ModelDescription): string | undefined {
  const accepted = model.handler?.readsBodies ? (model.code?.requestForm?.contentTypes ?? []) : [];
  const sampled = handlerFormatOf(model)?.sampleRequest(model, {})?.contentType;
  const file = [...accepted, sampled].find((type) => /^(image|audio)\/|x-image$/.test(type ?? ''));
  // A script that takes images often names JSON too, as the type of its response.
  return file ?? [JSON_TYPE, CSV_TYPE].find((type) => accepted.includes(type));
}

function formFor(usual: StepForm, contentType: string | undefined): StepForm {
  if (contentType === undefined) return usual;
  if (contentType === JSON_TYPE) return { ...usual, body: usual.body === 'csv' ? 'json' : usual.body };
  if (contentType === CSV_TYPE) return { ...usual, body: 'csv' };
  const name = /image|audio/.exec(contentType)?.[0] ?? 'file';
  return { ...usual, body: 'file', input: { name, datatype: 'BYTES', shape: [-1] } };
}

function portOf({ name, datatype, shape }: StepTensor): Port {
  return { name, datatypes: datatype ? [datatype] : undefined, shape };
}
