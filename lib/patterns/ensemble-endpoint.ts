import type { Construct } from 'constructs';
import { quote } from '../../core/base/text';
import { warn } from '../common/report';
import { bindSingleArchive } from '../model/archives/bind-single-archive';
import type { Binding, ServedArchives } from '../model/archives/served-archives';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';

/** Props for an `EnsembleEndpoint`. */
export interface EnsembleEndpointProps extends ArchiveEndpointProps {}

/** An endpoint that serves a pipeline: an ensemble, or code that calls other models, with all of them loaded. */
export class EnsembleEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: EnsembleEndpointProps) {
    super(scope, id, props);
    this._serve((endpoint, binding) => bindPipeline(endpoint, props, binding), props);
  }
}

function bindPipeline(scope: Construct, props: EnsembleEndpointProps, binding: Binding): ServedArchives {
  const served = bindSingleArchive(scope, props, binding);
  const entry = served.asset?.entry;
  if (entry?.calls.length === 0 && !binding.environment.isSet('preloadModels'))
    warn(
      scope,
      'notAPipeline',
      `the default model ${quote(entry.name)} calls no other model that synthesis can see; ` +
        'list the models that it calls in preloadModels, or use SingleModelEndpoint',
    );
  return served;
}
