import type { Construct } from 'constructs';
import { quote } from '../core/base/text';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';
import { bindArchive } from './private/bind-archive';
import { warn } from './private/report';
import type { Binding, ServedModels } from './private/served-models';

/** Props for an `EnsembleEndpoint`. */
export interface EnsembleEndpointProps extends ArchiveEndpointProps {}

/** An endpoint that serves a pipeline: an ensemble, or code that calls other models, with all of them loaded. */
export class EnsembleEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: EnsembleEndpointProps) {
    super(scope, id, props);
    this._serve({ ...props, isMultiModel: false, bindModels: (binding) => this.bindPipeline(props, binding) });
  }

  private bindPipeline(props: EnsembleEndpointProps, binding: Binding): ServedModels {
    const served = bindArchive(this, props, binding);
    const entry = served.archives?.[0]?.entry;
    if (entry?.calls.length === 0 && !binding.environment.isSet('preloadModels')) {
      warn(
        this,
        'notAPipeline',
        `the default model ${quote(entry.name)} calls no other model that synthesis can see; ` +
          'list the models that it calls in preloadModels, or use SingleModelEndpoint',
      );
    }
    return served;
  }
}
