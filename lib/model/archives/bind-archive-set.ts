import { createHash } from 'node:crypto';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { compareText, quote, suggest } from '../../../core/base/text';
import { downloadVariableOf } from '../../../core/formats/registry';
import { entryModel } from '../../../core/serving/call-graph';
import type { StageRequest } from '../../../toolchain/packing/stage';
import { folderOf } from '../../common/bucket-folder';
import { requireProp, warn } from '../../common/report';
import { ArchiveSet } from './archive-set';
import { ARCHIVE_SUFFIX, publishArchives, readWithoutArchives, stageModels } from './assets';
import type { ModelSource } from './model-source';
import type { ArchiveAsset, Binding } from './served-archives';

/**
 * A target model's name is path segments, of characters that are safe in an S3 key, a header and a command line alike.
 */
const TARGET_NAME = /^(\w[\w.+=@-]*\/)*\w[\w.+=@-]*$/;

/** This leaves room for the hash and a bucket prefix within the 1,024 bytes of an S3 key. */
const MAX_TARGET_LENGTH = 800;

export interface ArchiveSetProps {
  readonly models?: Record<string, ModelSource>;
  readonly defaultModels?: Record<string, string>;
  readonly bucket?: IBucket;
  readonly prefix?: string;
  readonly preloadModels?: string[];
}

/** Finds a multi-model endpoint's archives: named assets, which it packs and publishes, or a bucket's prefix. */
export function bindArchiveSet(scope: Construct, props: ArchiveSetProps, binding: Binding): ArchiveSet {
  const { environment } = binding;
  const { models, bucket, prefix, defaultModels, preloadModels } = props;
  for (const setting of ['defaultModel', 'preloadModels'] as const) {
    if (!environment.isSet(setting)) continue;
    warn(
      scope,
      'unusedSetting',
      `${environment.sourceOf(setting)} has no effect on a multi-model endpoint; use defaultModels to choose an archive's entry model`,
    );
  }
  const download = downloadVariableOf(binding.reading);
  if (download)
    warn(
      scope,
      'unusedSetting',
      `${download} has no effect on a multi-model endpoint; use ModelSource.fromHuggingFace in models`,
    );
  if (models && (bucket || prefix !== undefined)) throw new Error('give either models, or bucket and prefix, not both');
  if (models) return bindAssets(scope, props, binding);
  if (!bucket)
    throw new Error("give models, as in { 'a.tar.gz': ModelSource.fromAsset('a') }, or an existing bucket and prefix");
  if (defaultModels)
    throw new Error('defaultModels works only with models; for archives in a bucket, put a smserve.json in each');
  const deployment = {
    ...binding.deployment,
    variables: environment.knownVariables,
    isMultiModel: true,
    howToChoose: '',
  };
  const unseen = readWithoutArchives(scope, binding, deployment);
  return new ArchiveSet({ bucket, key: folderOf(prefix ?? ''), isPrefix: true }, preloadModels, undefined, unseen);
}

function bindAssets(
  scope: Construct,
  { models = {}, defaultModels, preloadModels }: ArchiveSetProps,
  { environment, reading, awsContainer, deployment }: Binding,
): ArchiveSet {
  const names = Object.keys(models).sort(compareText);
  if (names.length === 0) throw new Error('models is empty; give at least one, or a bucket and prefix to fill later');
  const unknown = Object.keys(defaultModels ?? {}).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new Error(`defaultModels has the key ${quote(unknown)}, which is not in models; ${suggest(unknown, names)}`);

  const requests = names.map((name): StageRequest => {
    const value = defaultModels?.[name];
    return {
      ...reading,
      ...stageRequest(name, models[name], value),
      multiModel: true,
      deployment: {
        ...deployment,
        container: awsContainer && { ...awsContainer, isMultiModel: true },
        defaultModel: value === undefined ? undefined : { value, source: 'defaultModels' },
        variables: environment.knownVariables,
        isMultiModel: true,
        howToChoose: `set defaultModels: { ${quote(name)}: NAME }`,
      },
    };
  });
  const staged = stageModels(scope, requests);
  const archives = new Map(names.map((name, index) => [name, staged[index] as ArchiveAsset]));

  // Instances cache an archive by its key and never read it again, so any change must move the whole set to a new
  // prefix.
  const setHash = createHash('sha256')
    .update(JSON.stringify([...archives].map(([name, { hash }]) => [name, hash])))
    .digest('hex');
  const { bucket, prefix } = publishArchives(scope, setHash, archives);
  const assets = [...archives].map(([targetModel, archive]) => ({
    ...archive,
    targetModel,
    entry: archive.description.models.length > 0 ? entryModel(archive.description, '') : undefined,
  }));
  return new ArchiveSet({ bucket, key: prefix, isPrefix: true }, preloadModels, assets);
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
  return { ...source._local, manifest: defaultModel === undefined ? undefined : { defaultModel } };
}
