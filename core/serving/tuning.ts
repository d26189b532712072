import type { FormatSettings } from '../formats/registry';
import { handlerFormatOf } from '../formats/registry';
import type { ModelDescription } from '../model/description';
import type { Tuning } from '../model/format';

/** Applies the container variables of a model's format. A model in Triton's layout has all of this in its config. */
export function tune(model: ModelDescription, settings: FormatSettings): Tuning {
  return handlerFormatOf(model)?.tune(model, settings) ?? { model };
}
