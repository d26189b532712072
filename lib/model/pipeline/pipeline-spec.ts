import { relative } from 'node:path';
import { firstDuplicate, quote } from '../../../core/base/text';
import { PIPELINE_NAME, type PipelineSpec, type StepSpec } from '../../../toolchain/pipeline/spec';
import type { Step } from './step';
import type { PipelineOptions } from './step-options';

const NAME = /^[a-z][\w-]{0,63}$/i;

/** The names of files and folders that say nothing about the model in them. */
const GENERIC = /^(models?|onnx|saved_model|step|index|\d*)$/;

/** Names each step. The names are in the packed archive, so they must not depend on where the project is checked out. */
export function pipelineSpecOf(steps: readonly Step[], { outputs }: PipelineOptions): PipelineSpec {
  if (!Array.isArray(steps) || steps.length === 0 || steps.some((step) => !step?._spec))
    throw new Error(
      "ModelSource.fromPipeline needs a list of steps, as in [Step.tokenizer('tokenizer.json'), Step.model('model.onnx')]",
    );
  if (outputs && Object.keys(outputs).length === 0) throw new Error('outputs is empty; name a tensor, or leave it out');
  const specs = steps.map((step: Step) => step._spec);
  const taken = [PIPELINE_NAME, ...specs.flatMap(({ name }) => name ?? [])];
  const invalid = taken.find((name) => !NAME.test(name));
  if (invalid !== undefined)
    throw new Error(`a step is called ${quote(String(invalid))}; use a letter, and up to 63 letters, digits, _ and -`);
  const repeated = firstDuplicate(taken);
  if (repeated !== undefined) throw new Error(`the name ${quote(repeated)} is taken; give each step a name of its own`);

  const named = specs.map((spec) => {
    if (spec.name !== undefined) return { ...spec, name: spec.name };
    const base = defaultName(spec);
    let name = base;
    for (let number = 2; taken.includes(name); number++) name = `${base}_${number}`;
    taken.push(name);
    return { ...spec, name };
  });
  return { steps: named, outputs };
}

function defaultName({ kind, path = '' }: Pick<StepSpec, 'kind' | 'path'>): string {
  if (kind !== 'model' && kind !== 'script') return kind === 'topK' ? 'top_k' : kind;
  const parts = relative('', path).split(/[\\/]/);
  const stems = parts.map((part) =>
    part
      .replace(/(\.tar)?\.[a-z]+$/i, '')
      .replace(/[^\w-]+/g, '_')
      .slice(0, 60),
  );
  // Outside the project, the folders above a model are the machine's own.
  return stems.slice(parts[0] === '..' ? -1 : 0).findLast((stem) => !GENERIC.test(stem) && NAME.test(stem)) ?? kind;
}
