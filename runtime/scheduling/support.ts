import type { ModelConfig } from '../../core/config/types';
import { ServingError } from '../../core/errors';

/** Refuses, by name, a config whose answers would be wrong if part of it were ignored. */
export function checkSupport(config: ModelConfig): void {
  const field = config.sequence_batching
    ? 'sequence_batching'
    : config.model_transaction_policy?.decoupled && 'decoupled';
  if (field)
    throw new ServingError('CONFIG_UNSUPPORTED', `its config uses ${field}, which this runtime does not support`);
}
