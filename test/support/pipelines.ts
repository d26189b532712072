// Pipelines from `ModelSource.fromPipeline`, synthesised for real and served from the archive that they pack.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { EnsembleEndpoint, ModelSource, type PipelineOptions, type Step } from '../../dist/lib';
import { serve } from './server';
import { CPU, errorOf, newStack } from './stacks';

/** Words are tokens. A pair gets the type 1 for its second text. */
export const TOKENIZER = JSON.stringify({
  version: '1.0',
  added_tokens: [],
  pre_tokenizer: { type: 'Whitespace' },
  post_processor: { type: 'BertProcessing', cls: ['[CLS]', 2], sep: ['[SEP]', 3] },
  model: {
    type: 'WordLevel',
    unk_token: '[UNK]',
    vocab: { '[PAD]': 0, '[UNK]': 1, '[CLS]': 2, '[SEP]': 3, red: 4, fox: 5 },
  },
});

export function pipelineStack(steps: Step[], options?: PipelineOptions, props = {}) {
  const stack = newStack();
  new EnsembleEndpoint(stack, 'E', { model: ModelSource.fromPipeline(steps, options), instanceType: CPU, ...props });
  return stack;
}

export function archiveOf(steps: Step[], options?: PipelineOptions): string {
  const { directory } = App.of(pipelineStack(steps, options)).synth();
  return join(
    directory,
    readdirSync(directory).find((name) => name.endsWith('.tar.gz')),
  );
}

/** The message with which the pipeline is refused, by a constructor or by synthesis. */
export function refusalOf(steps: () => Step[], options?: PipelineOptions, props = {}): string {
  try {
    return errorOf(pipelineStack(steps(), options, props));
  } catch (error) {
    return error.message;
  }
}

export async function servePipeline(steps: Step[], options?: PipelineOptions, env?: Record<string, string>) {
  const server = await serve(archiveOf(steps, options), env);
  const ask = async (body: unknown) => {
    const reply = await server.invoke(body);
    return reply.status === 200 ? reply.json : reply.failure;
  };
  return Object.assign(server, { ask });
}
