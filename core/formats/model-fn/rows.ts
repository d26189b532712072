import type { ModelDescription } from '../../model/description';
import type { SampleRequest, StepForm } from '../../model/format';

/** Makes up one row of zeros as CSV, for a tabular model whose file tells how many columns it takes. */
export function rowSample({ handler }: ModelDescription): SampleRequest | undefined {
  const count = handler?.featureCount;
  if (!count || handler.readsBodies) return undefined;
  return {
    inputs: [{ name: 'rows', datatype: 'FP32', shape: [1, count], isImage: false }],
    contentType: 'text/csv',
    mustSucceed: !handler.script && !handler.mayTakeText,
    body: () => new Array(count).fill(0).join(','),
  };
}

/** As a step, such a model takes one tensor of rows, and gives one of predictions. */
export function rowStep({ handler }: ModelDescription, body: StepForm['body']): StepForm {
  // Behind a vectoriser, the count is of the features that it makes, and not of the columns that it takes.
  const shape =
    handler?.featureCount && !handler.readsBodies && !handler.mayTakeText ? [-1, handler.featureCount] : undefined;
  return { body, input: { name: 'rows', shape }, outputs: [{ name: 'predictions' }] };
}
