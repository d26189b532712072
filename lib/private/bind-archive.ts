import type { Construct } from 'constructs';
import { assertLoadable, entryModel, modelNamed, modelsCalledBy, modelsFlagged } from '../../core/archive/call-graph';
import type { ArchiveDescription, ModelDescription } from '../../core/archive/description';
import type { ArchiveEndpointProps } from '../archive-endpoint-props';
import { type ContainerEnvironment, fitsInVariable } from './environment';
import { publishArchives, stageModels } from './model-assets';
import { requireProp } from './report';
import type { ServedModels } from './served-models';

const ARCHIVE_NAME = 'model.tar.gz';

export interface BoundArchive extends ServedModels {
  /** Undefined where only the container can tell. */
  readonly entry?: ModelDescription;
}

/** Packs and publishes an endpoint's one archive, and sets its default and preloaded models. */
export function bindArchive(
  scope: Construct,
  props: ArchiveEndpointProps,
  environment: ContainerEnvironment,
): BoundArchive {
  const { model, defaultModel, preloadModels } = props;
  requireProp(model?._path !== undefined, 'model', "ModelSource.fromAsset('models/mine')");
  environment.setFromProp('defaultModel', defaultModel);
  // An empty variable counts as unset, so a list of no names is a lone comma.
  environment.setFromProp('preloadModels', preloadModels && (preloadModels.join(',') || ','));
  if (model._bucket) return { bucket: model._bucket, key: model._path, isMultiModel: false };

  const [staged] = stageModels(scope, [{ path: model._path, program: environment.read('program') }]);
  if (!staged) throw new Error(`${model._path} was not packed`);
  const entry = chooseModels(staged.description, environment);
  const { bucket, prefix } = publishArchives(scope, staged.hash, new Map([[ARCHIVE_NAME, staged]]));
  return { bucket, key: prefix + ARCHIVE_NAME, isMultiModel: false, archives: [staged], entry };
}

function chooseModels(archive: ArchiveDescription, environment: ContainerEnvironment): ModelDescription | undefined {
  const chosen = environment.read('defaultModel');
  const listed = environment
    .read('preloadModels')
    ?.map((name) => modelNamed(archive, name, environment.sourceOf('preloadModels')));
  if (chosen === undefined && environment.isSet('defaultModel')) return undefined;

  const entry =
    chosen === undefined
      ? entryModel(archive, 'set defaultModel')
      : modelNamed(archive, chosen, environment.sourceOf('defaultModel'));
  const preload = listed ?? modelsCalledBy(archive, entry);
  for (const model of [entry, ...preload, ...modelsFlagged(archive, environment.knownVariables)])
    assertLoadable(archive, model);

  environment.infer('defaultModel', entry.name);
  // The container works the same list out for itself, so one that cannot be written is simply left out.
  const names = preload.map((model) => model.name);
  if (names.length > 0 && fitsInVariable(names.join(',')) && !names.some((name) => name.includes(','))) {
    environment.infer('preloadModels', names.join(','));
  }
  return entry;
}
