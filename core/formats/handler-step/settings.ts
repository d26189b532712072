import { invalidConfig } from '../../base/errors';
import type { ModelConfig } from '../../config/types';
import type { StepForm } from '../../model/format';
import { StepParameters } from '../../model/step-parameters';

/** The subfolder of the step that holds the archive of the model which it calls. */
export const HANDLER_FOLDER = 'handler';

export interface HandlerStepSettings {
  readonly model: string;
  readonly body: StepForm['body'];
  readonly contentType: string;
}

export function handlerStepSettingsOf(config: ModelConfig): HandlerStepSettings {
  const [input, ...others] = config.input;
  if (!input || others.length > 0)
    throw invalidConfig('a model that takes HTTP bodies gets one input; join the others in a step before it');
  const parameters = new StepParameters(config, ['body', 'content_type']);
  const body = parameters.choice('body', ['json', 'csv', 'inputs', 'file']);
  const contentType = parameters.text('content_type') ?? (body === 'csv' ? 'text/csv' : 'application/json');
  return { model: handlerNameOf(config.name), body, contentType };
}

export function handlerNameOf(step: string): string {
  return `${step}.${HANDLER_FOLDER}`;
}
