// A step that is the user's own TypeScript, JavaScript or Python.

import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, normalize } from 'node:path';
import { finding, throwIfAny } from '../../core/base/findings';
import { decodeText, quote, quoteAll } from '../../core/base/text';
import { isInside } from '../../core/files/model-files';
import { javascript } from '../../core/formats/javascript';
import { python } from '../../core/formats/python';
import { MODEL_CLASS } from '../../core/formats/python/model-class';
import { pythonFunction } from '../../core/formats/python-function';
import { scanPython } from '../../core/python/scan';
import { parseModule } from '../../core/python/syntax-tree';
import { syntaxErrorsIn } from '../preflight/syntax';
import { refuse, withDeclared } from './ports';
import { functionTensors, type ScriptTensors, tritonTensors } from './python-tensors';
import type { ReadStep } from './read-step';
import { filesNeededBy, JAVASCRIPT_FILE, ownModule } from './script-files';
import type { StepSpec } from './spec';
import { parseScript } from './typescript-syntax';
import { typescriptTensors } from './typescript-tensors';

export function isScript(path: string): boolean {
  return JAVASCRIPT_FILE.test(path) || path.endsWith('.py');
}

/** `path` is the script, or a folder that goes into the archive whole. */
export function readScript(spec: StepSpec, path = spec.path ?? ''): ReadStep {
  const { name, maxBatchSize = 0, files: extra = [] } = spec;
  const isFolder = statSync(path).isDirectory();
  const script = isFolder ? scriptIn(spec, path) : path;
  if (!isScript(script)) refuse(spec, 'this is not TypeScript, JavaScript or Python', 'for a model, use Step.model');
  const folder = dirname(script);
  const absent = extra.find(
    (each) => !isInside(folder, join(folder, each)) || normalize(each) === '.' || !existsSync(join(folder, each)),
  );
  if (absent !== undefined)
    refuse(spec, `files has ${quote(absent)}, which is not in the script's folder`, 'give a path relative to that');

  const needed = filesNeededBy(
    script,
    isFolder ? readdirSync(folder).filter((each) => each === 'node_modules') : extra,
  );
  const { backend, tensors } = readCode(spec, script, needed);
  const outputs = withDeclared(spec, 'output', tensors.outputs, tensors.outputNames);
  const others = isFolder ? [] : needed.filter((each) => each !== basename(script));
  return {
    spec,
    modelName: name,
    inputs: withDeclared(spec, 'input', tensors.inputs, tensors.inputNames),
    outputs: () => outputs,
    batchSize: maxBatchSize,
    keepsRowsApart: maxBatchSize > 0,
    config: { backend, default_model_filename: basename(script) },
    parameters: { takes_state: tensors.takesState },
    links: isFolder
      ? { [`${name}/1`]: folder }
      : Object.fromEntries(needed.map((each) => [`${name}/1/${each}`, join(folder, each)])),
    findings:
      others.length > 0
        ? [
            finding(
              'PIPELINE_WIRED',
              { file: script },
              `it is packed with ${quoteAll(others)}`,
              'name any more in files',
            ),
          ]
        : [],
  };
}

function scriptIn(spec: StepSpec, folder: string): string {
  if (existsSync(join(folder, 'cdk.json'))) refuse(spec, 'this folder is the whole CDK app', 'give the script itself');
  const scripts = readdirSync(folder)
    .filter((name) => isScript(name) && !/^\.|\.d\.ts$/.test(name))
    .sort();
  const usual = [...javascript.modelFiles, ...python.modelFiles, ...pythonFunction.modelFiles].find((name) =>
    scripts.includes(name),
  );
  const chosen = usual ?? (scripts.length === 1 ? scripts[0] : undefined);
  if (!chosen)
    refuse(
      spec,
      `the folder has the scripts ${quoteAll(scripts)}`,
      'give the one to run, or call it model.ts or model.py',
    );
  return join(folder, chosen);
}

function readCode(
  spec: StepSpec,
  script: string,
  needed: readonly string[],
): { backend: string; tensors: ScriptTensors } {
  const folder = dirname(script);
  if (!script.endsWith('.py')) {
    const modules = needed.filter((each) => JAVASCRIPT_FILE.test(each) && each !== basename(script));
    const tensors = typescriptTensors(
      parseScript(script),
      modules.map((each) => parseScript(join(folder, each))),
    );
    if (!tensors)
      refuse(spec, 'the script exports no step', 'end it with export default defineStep({ run(request) { ... } })');
    return { backend: javascript.backend, tensors };
  }
  const source = decodeText(readFileSync(script));
  const { statements, skipped } = parseModule(source);
  // A mistake in the syntax hides the tensors, and is then the thing to report.
  if (skipped.length > 0) throwIfAny(syntaxErrorsIn(script));
  const { definitions } = scanPython(source);
  if (definitions.has(MODEL_CLASS)) return { backend: python.backend, tensors: tritonTensors(statements) };
  const unread = { inputs: [], outputs: [], inputNames: 'some', outputNames: 'some' } as const;
  const tensors =
    functionTensors(statements, (name) => ownModule(name, folder).length > 0) ??
    (definitions.has('run') ? unread : undefined);
  if (tensors) return { backend: pythonFunction.backend, tensors };
  if (definitions.has('model_fn'))
    refuse(spec, 'this script has model_fn', "give Step.model the model's folder, with the script in code/");
  return refuse(spec, 'the script defines no function run', "write one such as def run(x): return {'y': x * 2}");
}
