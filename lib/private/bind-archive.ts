import type { Construct } from 'constructs';
import { type Selection, selectModels } from '../../core/serving/call-graph';
import type { StagedModel } from '../../toolchain/packing/stage';
import { fitsInVariable } from '../../toolchain/preflight/environment';
import type { Deployment } from '../../toolchain/preflight/preflight';
import type { ArchiveEndpointProps } from '../archive-endpoint-props';
import type { ContainerEnvironment } from './environment';
import { publishArchives, stageModels } from './model-assets';
import { requireProp } from './report';
import type { Binding, ServedModels } from './served-models';

const ARCHIVE_NAME = 'model.tar.gz';

/** Packs and publishes an endpoint's one archive, and sets its default and preloaded models. */
export function bindArchive(scope: Construct, props: ArchiveEndpointProps, binding: Binding): ServedModels {
  const { environment, pythonVersion } = binding;
  const { model, defaultModel, preloadModels } = props;
  requireProp(model?._path !== undefined, 'model', "ModelSource.fromAsset('models/mine')");
  // What TensorFlow Serving chooses between is SavedModels.
  const isTensorflow = binding.deployment.container?.kind === 'tensorflow';
  environment.setFromProp(isTensorflow ? 'tfsDefaultModel' : 'defaultModel', defaultModel, 'defaultModel');
  // An empty variable counts as unset, so a list of no names is a lone comma.
  environment.setFromProp('preloadModels', preloadModels && (preloadModels.join(',') || ','));
  if (model._bucket)
    return { bucket: model._bucket, key: model._path, isMultiModel: false, isUncompressed: model._isUncompressed };

  const deployment: Deployment = {
    ...binding.deployment,
    defaultModel: environment.sourced('defaultModel'),
    preloadModels: environment.sourced('preloadModels'),
    isEntryUnknown: environment.isSet('defaultModel') && environment.read('defaultModel') === undefined,
    variables: environment.knownVariables,
    howToChoose: 'set defaultModel',
  };
  const request = { path: model._path, program: environment.read('program'), pythonVersion, deployment };
  const [staged] = stageModels(scope, [request], environment) as [StagedModel];
  const selection = deployment.isEntryUnknown ? undefined : selectModels(staged.description, deployment);
  if (selection) inferVariables(selection, environment);
  const { bucket, prefix } = publishArchives(scope, staged.hash, new Map([[ARCHIVE_NAME, staged]]));
  return {
    bucket,
    key: prefix + ARCHIVE_NAME,
    isMultiModel: false,
    archives: [{ ...staged, entry: selection?.entry }],
  };
}

function inferVariables({ entry, listed }: Selection, environment: ContainerEnvironment): void {
  environment.infer('defaultModel', entry.name);
  // The container works the same list out for itself, so one that cannot be written is simply left out.
  const names = listed.map((model) => model.name);
  if (names.length > 0 && fitsInVariable(names.join(',')) && !names.some((name) => name.includes(','))) {
    environment.infer('preloadModels', names.join(','));
  }
}
