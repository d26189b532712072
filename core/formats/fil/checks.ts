// Checks a FIL config against its model file, and chooses the library that loads that file.

import { posix } from 'node:path';
import type { Finding } from '../../base/findings';
import { quote, suggest } from '../../base/text';
import { reporterFor } from '../../config/source';
import { parametersOf } from '../../config/types';
import { readBooster } from '../../files/booster-file';
import type { ModelFiles } from '../../files/model-files';
import type { ModelDescription } from '../../model/description';
import { inspectVersions, withFindings } from '../../model/inspect-versions';
import { withPackages } from '../../python/needs';

/** Each value of the `model_type` parameter, with its default file and the package that loads it. */
export const MODEL_TYPES: Readonly<Record<string, { readonly file: string; readonly library: string }>> = {
  xgboost: { file: 'xgboost.model', library: 'xgboost' },
  xgboost_json: { file: 'xgboost.json', library: 'xgboost' },
  xgboost_ubj: { file: 'xgboost.ubj', library: 'xgboost' },
  lightgbm: { file: 'model.txt', library: 'lightgbm' },
  treelite_checkpoint: { file: 'checkpoint.tl', library: 'treelite' },
};

interface Forest {
  readonly library: string;
  /** The major and minor version of the library that wrote it, where loading depends on that. */
  readonly version?: string;
  readonly featureCount?: number;
}

function readForest(files: ModelFiles, file: string): Forest | undefined {
  const booster = readBooster(files, file);
  if (booster) return { ...booster, library: 'xgboost' };
  const head = files.readHead(file, 1024);
  const lastFeature = /^max_feature_idx=(\d+)/m.exec(head.toString('latin1'))?.[1];
  if (lastFeature) return { library: 'lightgbm', featureCount: Number(lastFeature) + 1 };
  // A Treelite checkpoint begins with its version, as three 32-bit integers.
  const [major = 0, minor = 0] = head.length > 12 ? [head.readUInt32LE(0), head.readUInt32LE(4)] : [];
  return major > 0 && major < 100 && minor < 100 ? { library: 'treelite', version: `${major}.${minor}` } : undefined;
}

export function inspectForest(files: ModelFiles, described: ModelDescription): ModelDescription {
  const { config, source, python } = described;
  const { model_type: typeName = 'xgboost' } = parametersOf(config);
  const invalid = (path: string, cause: string, fix: string) => reporterFor(source)('CONFIG_INVALID', path, cause, fix);
  const type = Object.hasOwn(MODEL_TYPES, typeName) ? MODEL_TYPES[typeName] : undefined;
  if (!type)
    return withFindings(described, [
      invalid('parameters.model_type', `model_type is ${quote(typeName)}`, suggest(typeName, Object.keys(MODEL_TYPES))),
    ]);

  // Where a folder has several forms of one model, `model_type` says which to load.
  const versions = described.versions.map((version) => {
    const named = posix.join(version.directory, type.file);
    return !config.default_model_filename && files.has(named) ? { ...version, file: named } : version;
  });
  const model = inspectVersions(files, { ...described, versions });
  const file = versions.at(-1)?.file;
  if (!file || !python || model.findings.length > described.findings.length) return model;

  const forest = readForest(files, file);
  const findings = [...configFindings(model)];
  const columns = config.input[0]?.dims.at(-1) ?? -1;
  if (forest?.library !== type.library) {
    const cause = `model_type is ${quote(typeName)}, but ${quote(file)} is ${forest ? `a model of ${forest.library}` : 'no such model, and perhaps a pickle'}`;
    findings.push(invalid('parameters.model_type', cause, "make them agree, with the library's own save function"));
  } else if (forest.featureCount && columns >= 0 && columns < forest.featureCount)
    findings.push(
      invalid(
        'input.0.dims',
        `the input has ${columns} features, and the model takes ${forest.featureCount}`,
        'make them agree',
      ),
    );
  const pins = forest?.version ? [`${forest.library}==${forest.version}.*`] : undefined;
  return withFindings(
    {
      ...model,
      python: {
        ...withPackages(python, [type.library]),
        hints: pins && { pins },
        pinReason: `it wrote ${quote(file)}`,
      },
    },
    findings,
  );
}

function* configFindings({ config, source }: ModelDescription): Generator<Finding> {
  const invalid = (path: string, cause: string, fix: string) => reporterFor(source)('CONFIG_INVALID', path, cause, fix);
  if (config.instance_group.some(({ kind }) => kind === 'KIND_GPU'))
    yield reporterFor(source)(
      'CONFIG_NO_EFFECT',
      'instance_group',
      'KIND_GPU has no effect: this runtime runs a forest on the CPU',
      'it can stay',
    );
  const parameters = parametersOf(config);
  const { output_class, is_classifier, threshold } = parameters;
  if ((output_class ?? is_classifier) === undefined)
    yield invalid('parameters', 'the parameter is_classifier is missing', 'set it to "true" or "false"');
  for (const name of ['is_classifier', 'output_class', 'predict_proba'])
    if (!/^(true|false)$/i.test(parameters[name] ?? 'true'))
      yield invalid(`parameters.${name}`, `${name} is ${quote(parameters[name] ?? '')}`, 'set it to "true" or "false"');
  if (threshold !== undefined && !Number.isFinite(Number(threshold || Number.NaN)))
    yield invalid('parameters.threshold', `threshold is ${quote(threshold)}`, 'set it to a number such as "0.5"');
  const tensors = [...config.input, ...config.output].map(({ name, data_type }) => `${name} ${data_type}`).sort();
  if (!/^input__0 TYPE_FP32,output__0 TYPE_FP32(,treeshap_output TYPE_FP32)?$/.test(tensors.join()))
    yield invalid(
      'input',
      `the tensors are ${tensors.join(', ') || 'not declared'}`,
      'declare input__0, output__0 and perhaps treeshap_output, each as TYPE_FP32',
    );
}
