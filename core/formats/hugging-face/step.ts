import type { ModelDescription } from '../../model/description';
import type { StepForm } from '../../model/format';

/** The members of each task's result, with their datatypes. */
const RESULTS: readonly (readonly [task: RegExp, members: Readonly<Record<string, string>>])[] = [
  [/^(text-classification|sentiment-analysis)$/, { label: 'BYTES', score: 'FP32' }],
  [/^text(2text)?-generation$/, { generated_text: 'BYTES' }],
  [/^summarization$/, { summary_text: 'BYTES' }],
  [/^translation/, { translation_text: 'BYTES' }],
];

/** As a step, a pipeline of transformers takes texts. The result of any other task is passed on as JSON text. */
export function pipelineStep({ handler }: ModelDescription): StepForm {
  const known = handler?.script ? undefined : RESULTS.find(([task]) => task.test(handler?.task ?? ''));
  const members = Object.entries(known?.[1] ?? { predictions: 'BYTES' });
  return {
    body: 'inputs',
    input: { name: 'text', datatype: 'BYTES', shape: [-1] },
    outputs: members.map(([name, datatype]) => ({ name, datatype, shape: [-1] })),
  };
}
