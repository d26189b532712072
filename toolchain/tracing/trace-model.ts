// Follows a model's code as the server would run it, with no Python and without running any of it: first the top
// level of its script, and then each function that the server calls.

import { posix } from 'node:path';
import { formatOf, handlerFormatOf } from '../../core/formats/registry';
import type { ModelDescription } from '../../core/model/description';
import type { Parameter, Signatures } from '../../core/model/format';
import { type Mount, mountedPath } from './paths';
import { OutOfBudget, State } from './state';
import { Follower } from './statements';
import { CONTENT_TYPE, isKind, type Trace, type Value } from './values';

export interface ModelTrace extends Trace {
  /** What each of the functions that the server calls returns. */
  readonly results: ReadonlyMap<string, Value>;
}

export function traceModel(mount: Mount, model: ModelDescription, script: string): ModelTrace {
  const state = new State(mount);
  const follower = new Follower(state, model.handler?.importPath ?? [posix.dirname(script), model.directory]);
  const results = new Map<string, Value>();
  const callEach = (signatures: Signatures, find: (name: string) => Value, last?: string) => {
    for (const [name, parameters] of Object.entries(signatures)) {
      const target = find(name);
      if (!isKind(target, 'function')) continue;
      const args = parameters.map((parameter) => argumentFor(parameter, model, results));
      // A hook may declare one more parameter, and its default is then not what it gets.
      results.set(name, follower.call(target, [...args, undefined], {}));
      if (name === last) return;
    }
  };

  try {
    const { fields } = follower.load(script);
    const { hooks } = handlerFormatOf(model) ?? {};
    const { entryClass, entryFunctions } = formatOf(model);
    const only = hooks?.replacesAll && fields.has(hooks.replacesAll) ? hooks.replacesAll : undefined;
    if (hooks) callEach(hooks.parameters, (name) => (only && name !== only ? undefined : fields.get(name)));
    if (entryFunctions) callEach(entryFunctions, (name) => fields.get(name));
    if (entryClass) {
      const { name, methods, entryMethod } = entryClass;
      const entryFunction = name ? undefined : fields.get(model.handler?.entryFunction ?? entryMethod);
      const classes = [...fields.values()].filter((each) => isKind(each, 'class'));
      const type = name
        ? fields.get(name)
        : classes.findLast((each) => Object.keys(methods).some((method) => each.fields.has(method)));
      if (entryFunction) callEach(methods, (method) => (method === entryMethod ? entryFunction : undefined));
      else if (isKind(type, 'class')) {
        const instance = follower.evaluator.instantiate(type, [], {});
        callEach(methods, (method) => follower.evaluator.member(instance, method), entryMethod);
      }
    }
  } catch (error) {
    // A sum of thousands of terms overflows the stack. What was found before that still holds.
    if (!(error instanceof OutOfBudget || error instanceof RangeError)) throw error;
  }
  return { ...state.trace, results };
}

function argumentFor(parameter: Parameter, model: ModelDescription, results: ReadonlyMap<string, Value>): Value {
  const folder = mountedPath(model.directory);
  const body: Value = { kind: 'request', path: [] };
  const dict = (entries: Record<string, Value>): Value => ({ kind: 'dict', fields: new Map(Object.entries(entries)) });
  switch (parameter) {
    case 'model_dir':
      // A model that is downloaded as it loads is given the folder of that download.
      return model.handler?.download ? undefined : folder;
    case 'version_dir':
      return mountedPath(model.versions.at(-1)?.directory ?? model.directory);
    case 'model':
      return results.get('model_fn');
    case 'input_data':
      return body;
    case 'content_type':
      return CONTENT_TYPE;
    case 'data':
      return results.has('input_fn') ? results.get('input_fn') : body;
    case 'requests':
      return { kind: 'tuple', items: [dict({ body, data: null })] };
    case 'args':
      return dict({ model_repository: folder, model_version: String(model.versions.at(-1)?.version) });
    case 'context': {
      const fields = { system_properties: dict({ model_dir: folder }), request_content_type: CONTENT_TYPE };
      return { kind: 'instance', fields: new Map(Object.entries(fields)) };
    }
    default:
      return undefined;
  }
}
