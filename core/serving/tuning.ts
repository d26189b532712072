import { handlerFormatOf } from '../formats/registry';
import type { ModelDescription } from '../model/description';
import type { Tuning } from '../model/format';
import type { Settings } from '../settings/settings';

/**
 * Applies the container variables of a model's format, and then the server's maximum number of workers. A model in
 * Triton's layout has the rest in its config.
 */
export function tune(model: ModelDescription, settings: Settings): Tuning {
  const tuning = handlerFormatOf(model)?.tune(model, settings) ?? { model };
  const { maxWorkers: limit } = settings;
  if (limit === undefined) return tuning;
  const { workers, maxWorkers = limit } = tuning;
  return { ...tuning, workers: workers && Math.min(workers, limit), maxWorkers: Math.min(maxWorkers, limit) };
}
