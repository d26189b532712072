// Many HTTP clients label any string as text/plain, JSON included, so such a body may be a text or a request.
import type { ModelConfig } from '../../core/config/types';
import { neededInputs, takesFile } from './bare-request';
import { isObject, parseJson } from './json';
import { hasInput } from './plain-request';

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

/** Whether a text/plain body on the infer route is JSON. A model that takes one text may parse JSON itself, so it gets any but KServe's. */
export function isJsonRequest(text: string, config: ModelConfig): boolean {
  if (!/^\s*\{/.test(text)) return false;
  if (text.includes('"inputs"')) return true;
  const [input, another] = neededInputs(config);
  return !input || another !== undefined || !takesFile(input);
}
