import { createHash } from 'node:crypto';
import type { Construct } from 'constructs';
import { compareText, quote, suggest } from '../../core/base/text';
import { entryModel } from '../../core/serving/call-graph';
import type { StagedModel, StageRequest } from '../../toolchain/packing/stage';
import type { ArchiveEndpointProps } from '../archive-endpoint-props';
import type { ModelSource } from '../model-source';
import type { MultiModelEndpointProps } from '../multi-model-endpoint';
import { folderOf } from './bucket-folder';
import { ARCHIVE_SUFFIX, publishArchives, stageModels } from './model-assets';
import { requireProp, warn } from './report';
import type { Binding, ServedModels } from './served-models';

/** Path segments of characters that are safe in an S3 key, a header and a command line alike. */
const TARGET_NAME = /^(\w[\w.+=@-]*\/)*\w[\w.+=@-]*$/;

/** Leaves room, within a key's 1,024 bytes, for the hash and a bucket prefix. */
const MAX_TARGET_LENGTH = 800;

/** Finds a multi-model endpoint's archives: named assets, which it packs and publishes, or a bucket's prefix. */
export function bindArchiveSet(scope: Construct, props: MultiModelEndpointProps, binding: Binding): ServedModels {
  const { environment } = binding;
  const { models, bucket, prefix, defaultModels, preloadModels: warmed } = props;
  for (const setting of ['defaultModel', 'preloadModels'] as const) {
    if (!environment.isSet(setting)) continue;
    warn(
      scope,
      'unusedSetting',
      `${environment.sourceOf(setting)} has no effect on a multi-model endpoint; use defaultModels to choose an archive's entry model`,
    );
  }
  for (const prop of ['asyncInference', 'dataCapture'] as const)
    if ((props as Partial<ArchiveEndpointProps>)[prop])
      throw new Error(
        `SageMaker refuses ${prop} on a multi-model endpoint; put the models in one archive on a SingleModelEndpoint`,
      );
  if (models && (bucket || prefix !== undefined)) throw new Error('give either models, or bucket and prefix, not both');
  if (models) return { ...bindAssets(scope, models, defaultModels ?? {}, binding), warmed };
  if (!bucket)
    throw new Error("give models, as in { 'a.tar.gz': ModelSource.fromAsset('a') }, or an existing bucket and prefix");
  if (defaultModels)
    throw new Error('defaultModels works only with models; for archives in a bucket, put a smserve.json in each');
  return { bucket, key: folderOf(prefix ?? ''), isMultiModel: true, warmed };
}

function bindAssets(
  scope: Construct,
  models: Record<string, ModelSource>,
  defaultModels: Record<string, string>,
  { environment, pythonVersion, deployment }: Binding,
): ServedModels {
  const names = Object.keys(models).sort(compareText);
  if (names.length === 0) throw new Error('models is empty; give at least one, or a bucket and prefix to fill later');
  const stray = Object.keys(defaultModels).find((name) => !names.includes(name));
  if (stray !== undefined)
    throw new Error(`defaultModels has the key ${quote(stray)}, which is not in models; ${suggest(stray, names)}`);

  const requests = names.map((name): StageRequest => {
    const value = defaultModels[name];
    return {
      ...stageRequest(name, models[name], value),
      program: environment.read('program'),
      pythonVersion,
      deployment: {
        ...deployment,
        defaultModel: value === undefined ? undefined : { value, source: 'defaultModels' },
        variables: environment.knownVariables,
        isMultiModel: true,
        howToChoose: `set defaultModels: { ${quote(name)}: NAME }`,
      },
    };
  });
  const staged = stageModels(scope, requests, environment);
  const archives = new Map(names.map((name, index) => [name, staged[index] as StagedModel]));

  // Instances cache an archive by its key for good, so any change must move the whole set to a new prefix.
  const setHash = createHash('sha256')
    .update(JSON.stringify([...archives].map(([name, { hash }]) => [name, hash])))
    .digest('hex');
  const { bucket, prefix } = publishArchives(scope, setHash, archives);
  return {
    bucket,
    key: prefix,
    isMultiModel: true,
    archives: [...archives].map(([targetModel, archive]) => ({
      ...archive,
      targetModel,
      entry: entryModel(archive.description, ''),
    })),
    assetKeys: names.map((name) => prefix + name),
  };
}

function stageRequest(name: string, source: ModelSource | undefined, defaultModel: string | undefined): StageRequest {
  if (!TARGET_NAME.test(name) || name.length > MAX_TARGET_LENGTH) {
    throw new Error(
      `models has the name ${quote(name)}; use up to ${MAX_TARGET_LENGTH} letters, digits and _ . + = @ -, with / between folders`,
    );
  }
  if (!name.endsWith(ARCHIVE_SUFFIX)) {
    throw new Error(
      `models has the name ${quote(name)}, but a TargetModel names an archive; use ${quote(name.replace(/\.(tgz|tar|zip)$/, '') + ARCHIVE_SUFFIX)}`,
    );
  }
  requireProp(source?._path !== undefined, `models[${quote(name)}]`, "ModelSource.fromAsset('models/mine')");
  if (!source || source._bucket) {
    throw new Error(
      `models[${quote(name)}] is in a bucket, but an endpoint reads all its archives from one prefix; give bucket and prefix in place of models`,
    );
  }
  return { path: source._path, manifest: defaultModel === undefined ? undefined : { defaultModel } };
}
