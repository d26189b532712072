import type { Construct } from 'constructs';
import { type Selection, selectModels } from '../../../core/serving/call-graph';
import { fitsInVariable } from '../../../toolchain/preflight/environment';
import type { Deployment } from '../../../toolchain/preflight/preflight';
import { requireProp } from '../../common/report';
import type { ContainerEnvironment } from '../environment/container-environment';
import { publishArchives, readWithoutArchives, stageModels } from './assets';
import type { ModelSource } from './model-source';
import type { ArchiveAsset, Binding } from './served-archives';
import { SingleArchive } from './single-archive';

const ARCHIVE_NAME = 'model.tar.gz';

export interface SingleArchiveProps {
  readonly model?: ModelSource;
  readonly defaultModel?: string;
  readonly preloadModels?: string[];
}

/** Packs and publishes an endpoint's one archive, and sets its default and preloaded models. */
export function bindSingleArchive(scope: Construct, props: SingleArchiveProps, binding: Binding): SingleArchive {
  const { environment, reading, awsContainer } = binding;
  const { model, defaultModel, preloadModels } = props;
  const mayLackModel = reading.isOpaque || (!awsContainer && environment.isSet('hfModelId'));
  requireProp(
    model === undefined ? mayLackModel : model?._path !== undefined,
    'model',
    "ModelSource.fromAsset('models/mine')",
  );
  // TensorFlow Serving has a setting of its own for the default model, which names one of the archive's SavedModels.
  const isTensorflow = awsContainer?.kind === 'tensorflow';
  environment.setFromProp(isTensorflow ? 'tfsDefaultModel' : 'defaultModel', defaultModel, 'defaultModel');
  // An empty variable counts as unset, so an empty list is written as a lone comma.
  environment.setFromProp('preloadModels', preloadModels && (preloadModels.join(',') || ','));

  const deployment: Deployment = {
    ...binding.deployment,
    container: awsContainer && { ...awsContainer, isMultiModel: false },
    defaultModel: environment.sourced('defaultModel'),
    preloadModels: environment.sourced('preloadModels'),
    isEntryUnknown: environment.isSet('defaultModel') && environment.read('defaultModel') === undefined,
    variables: environment.knownVariables,
    howToChoose: 'set defaultModel',
  };
  if (!model || model._bucket) {
    const location = model?._bucket && { bucket: model._bucket, key: model._path, isPrefix: model._isUncompressed };
    return new SingleArchive(location, undefined, readWithoutArchives(scope, binding, deployment, Boolean(model)));
  }

  const request = { ...reading, ...model._local, deployment };
  const [staged] = stageModels(scope, [request]) as [ArchiveAsset];
  const isUnknown = deployment.isEntryUnknown || staged.description.models.length === 0;
  const selection = isUnknown ? undefined : selectModels(staged.description, deployment);
  // Code that cannot be seen may bring a model of its own in front, as a script for a SavedModel does.
  if (selection && !(reading.isCodeUnseen && selection.entry.handler)) inferVariables(selection, environment);
  const { bucket, prefix } = publishArchives(scope, staged.hash, new Map([[ARCHIVE_NAME, staged]]));
  const location = { bucket, key: prefix + ARCHIVE_NAME, isPrefix: false };
  return new SingleArchive(location, { ...staged, entry: selection?.entry });
}

function inferVariables({ entry, listed }: Selection, environment: ContainerEnvironment): void {
  environment.infer('defaultModel', entry.name);
  // The container can work out the same list itself, so a list that does not fit in a variable is left out.
  const names = listed.map((model) => model.name);
  if (names.length > 0 && fitsInVariable(names.join(',')) && !names.some((name) => name.includes(','))) {
    environment.infer('preloadModels', names.join(','));
  }
}
