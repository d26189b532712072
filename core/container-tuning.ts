// What the variables of AWS's TensorFlow and PyTorch containers, and a TorchServe model's YAML, mean here.
import type { ModelDescription } from './archive/description';
import { configFrom } from './config/parse';
import type { Settings } from './settings';

export interface Tuning {
  /** The model, with its batching in its config. */
  readonly model: ModelDescription;
  /** The number of its workers in all, where the user set one. */
  readonly workers?: number;
  readonly mostWorkers?: number;
  readonly timeoutSeconds?: number;
}

export function tune(model: ModelDescription, settings: Settings): Tuning {
  const batching = (size: number, delayMicroseconds: number, queueSize = 0): ModelDescription => ({
    ...model,
    config: configFrom({
      ...model.config,
      max_batch_size: size,
      dynamic_batching: {
        max_queue_delay_microseconds: delayMicroseconds,
        default_queue_policy: { max_queue_size: Math.min(queueSize, 2 ** 31 - 1) },
      },
    }),
  });

  if (model.backend === 'tensorflow_serving') {
    const { tfsBatches, tfsBatchSize, tfsBatchDelayMicroseconds, tfsQueuedBatches = 0 } = settings;
    return {
      model: tfsBatches ? batching(tfsBatchSize, tfsBatchDelayMicroseconds, tfsQueuedBatches * tfsBatchSize) : model,
      workers: settings.tfsWorkers || undefined,
    };
  }
  if (model.backend === 'tensorflow_handler') return { model, workers: settings.tfsHandlerWorkers || undefined };
  if (!model.handler) return { model };

  const { minWorkers, maxWorkers, batchSize, maxBatchDelay, responseTimeout } = model.handler.tuning ?? {};
  const delayMs = maxBatchDelay ?? settings.torchBatchDelayMs;
  return {
    model: batching(batchSize ?? settings.torchBatchSize, delayMs * 1000, settings.torchQueueSize),
    workers: minWorkers || settings.torchWorkers || undefined,
    mostWorkers: maxWorkers || settings.torchMaxWorkers || undefined,
    timeoutSeconds: responseTimeout,
  };
}
