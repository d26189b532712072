// Many HTTP clients label any string as text/plain, JSON included, so such a body may be a text or a request.
import type { ModelConfig } from '../../core/config/types';
import { neededInputs, takesFile } from './bare-request';
import { isObject, parseJson } from './json';
import { hasInput, namesOnlyInputs } from './plain-request';

/** Returns the object that a text holds, or undefined if it is any other JSON, or none. */
export function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    const value = /^\s*\{/.test(text) ? parseJson(text, false) : undefined;
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a text begins as a request does, so that a syntax error in it is reported and not given to the model. */
export function opensWithInput(text: string, config: ModelConfig): boolean {
  const key = /^\s*\{\s*"([^"]*)"\s*:/.exec(text.slice(0, 1024))?.[1];
  return key !== undefined && hasInput(config, key);
}

/** Whether a text/plain body on the infer route is JSON. Any other JSON document is a text, if the model takes one. */
export function isJsonRequest(text: string, config: ModelConfig): boolean {
  if (!/^\s*\{/.test(text)) return false;
  if (text.includes('"inputs"')) return true;
  const [input, another] = neededInputs(config);
  if (!input || another || !takesFile(input)) return true;
  const body = objectIn(text);
  return body ? namesOnlyInputs(body, config) : opensWithInput(text, config);
}
