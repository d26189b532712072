import { invalidConfig } from '../../base/errors';
import type { ModelConfig } from '../../config/types';
import { StepParameters } from '../../model/step-parameters';

export const POOLING_TENSORS = { tokens: 'token_embeddings', mask: 'attention_mask', embedding: 'embedding' } as const;

export interface PoolingSettings {
  readonly mode: 'mean' | 'cls';
  readonly normalize: boolean;
}

export function poolingSettingsOf(config: ModelConfig): PoolingSettings {
  const parameters = new StepParameters(config, ['mode', 'normalize']);
  const { tokens, mask, embedding } = POOLING_TENSORS;
  const mode = parameters.choice('mode', ['mean', 'cls']);
  const needed = [tokens, ...(mode === 'mean' ? [mask] : [])];
  const names = [...config.input, ...config.output].map(({ name }) => name);
  if (names.join() !== [...needed, embedding].join())
    throw invalidConfig(
      `${mode} pooling takes ${needed.join(' and ')}, and gives ${embedding}; declare those, in that order`,
    );
  return { mode, normalize: parameters.flag('normalize') };
}
