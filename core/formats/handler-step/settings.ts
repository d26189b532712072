import { invalidConfig } from '../../base/errors';
import type { ModelConfig } from '../../config/types';
import type { StepForm } from '../../model/format';
import { StepParameters } from '../../model/step-parameters';

/** The subfolder of the step that holds the archive of the model which it calls. */
export const HANDLER_FOLDER = 'handler';

export interface HandlerStepSettings {
  readonly model: string;
  readonly input: string;
  readonly body: StepForm['body'];
}

export function handlerStepSettingsOf(config: ModelConfig): HandlerStepSettings {
  const [input, ...others] = config.input;
  if (!input || others.length > 0)
    throw invalidConfig('a model that takes HTTP bodies gets one input; join the others in a step before it');
  const body = new StepParameters(config, ['body']).choice('body', ['json', 'csv', 'inputs']);
  return { model: handlerNameOf(config.name), input: input.name, body };
}

export function handlerNameOf(step: string): string {
  return `${step}.${HANDLER_FOLDER}`;
}
