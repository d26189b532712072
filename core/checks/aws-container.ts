// Whether one of AWS's containers can serve an archive.
import type { Selection } from '../archive/call-graph';
import type { ArchiveDescription, ModelDescription } from '../archive/description';
import type { AwsContainer } from '../aws-containers/container';
import { traitsOf } from '../backends';
import { type Finding, finding, type Severity } from '../findings';
import { quote, quoteAll } from '../text';

const LAST_TRITON_WITH_TENSORFLOW = '25.02';
const ONLY_OURS = ['javascript', 'smserve_image', 'smserve_tokenizer'];

const RUNTIME_OF: Readonly<Record<string, AwsContainer['kind']>> = {
  pytorch_toolkit: 'pytorch',
  torchserve: 'pytorch',
  tensorflow_serving: 'tensorflow',
  tensorflow_handler: 'tensorflow',
};

/** What the checks found for the bundled runtime, as it bears on an image whose content is unknown here. */
export function forAwsContainer(found: Finding, { kind }: AwsContainer): Finding[] {
  const isOurLimit = ['CONFIG_UNSUPPORTED', 'BACKEND_UNSUPPORTED', 'CONFIG_NO_EFFECT'].includes(found.code);
  if (kind === 'triton' && isOurLimit) return [];
  if (found.code !== 'IMPORT_MISSING') return [found];
  return [
    {
      ...found,
      code: 'IMPORT_UNCERTAIN',
      severity: 'warning',
      message: `${found.message}, but AWS's image may have it`,
    },
  ];
}

export function* awsContainerFindings(
  archive: ArchiveDescription,
  container: AwsContainer,
  selection?: Selection,
): Generator<Finding> {
  const { kind, version = '', isMultiModel } = container;
  const mismatch = (model: ModelDescription, cause: string, fix = 'use Runtime.bundled()', severity?: Severity) =>
    finding(
      'RUNTIME_MISMATCH',
      { file: model.source.file ?? model.handler?.script ?? model.directory },
      cause,
      fix,
      severity,
    );

  const stranger = archive.models.find(({ backend }) => (RUNTIME_OF[backend] ?? 'triton') !== kind);
  if (stranger) {
    const right = RUNTIME_OF[stranger.backend] ?? 'triton';
    yield mismatch(
      stranger,
      `the archive is for the ${right} container, and the runtime is ${kind}`,
      `use Runtime.bundled() or Runtime.${right}`,
    );
    return;
  }

  for (const model of archive.models) {
    if (ONLY_OURS.includes(model.backend))
      yield mismatch(model, `model ${quote(model.name)} has the backend ${model.backend}, which Triton lacks`);
    if (model.backend === 'tensorflow' && version > LAST_TRITON_WITH_TENSORFLOW)
      yield mismatch(
        model,
        `model ${quote(model.name)} needs TensorFlow, which Triton ${version} has dropped`,
        `use Runtime.bundled(), or Triton ${LAST_TRITON_WITH_TENSORFLOW} or earlier`,
      );
    if (kind === 'triton' && !/^[\w.+=@-]+$/.test(model.name))
      yield mismatch(
        model,
        `Triton's image puts the name ${quote(model.name)} in a command line`,
        'use only letters, digits and _ . + = @ -',
      );
    const [list] = model.python?.requirements.files ?? [];
    if (
      list &&
      traitsOf(model.backend).runsCode &&
      (kind === 'triton' || (isMultiModel && model.backend !== 'torchserve'))
    ) {
      const cause = `this container does not install requirements${kind === 'triton' ? '' : ' on a multi-model endpoint'}`;
      yield finding(
        'RUNTIME_MISMATCH',
        { file: list },
        cause,
        'use Runtime.bundled(), unless the image has them all',
        'warning',
      );
    }
  }

  const [first] = archive.models as [ModelDescription];
  const savedModels = new Set(first.handler?.savedModels?.map(({ name }) => name));
  const names = kind === 'pytorch' ? archive.models.map(({ name }) => name) : isMultiModel ? [...savedModels] : [];
  if (names.length > 1)
    yield mismatch(first, `this container serves one model from an archive, and this has ${quoteAll(names)}`);

  if (kind !== 'triton' || !isMultiModel || !selection || archive.models.length === 1) return;
  const { entry, listed } = selection;
  const ensembles = archive.models.filter(({ config }) => config.platform === 'ensemble');
  if (ensembles.length !== 1 || ensembles[0] !== entry || listed.some(({ name }) => !entry.calls.includes(name))) {
    const cause = `on a multi-model endpoint Triton loads only an archive's one ensemble and its steps, so it would not serve ${quote(entry.name)} with all that it calls`;
    yield mismatch(entry, cause, 'use Runtime.bundled(), or an EnsembleEndpoint');
  }
}
