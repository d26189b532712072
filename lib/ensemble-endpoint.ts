import type { Construct } from 'constructs';
import { quote } from '../core/text';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';
import { bindArchive } from './private/bind-archive';
import { warn } from './private/report';

/** Props for an `EnsembleEndpoint`. */
export interface EnsembleEndpointProps extends ArchiveEndpointProps {}

/** An endpoint that serves a pipeline: an ensemble, or code that calls other models, with all of them loaded. */
export class EnsembleEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: EnsembleEndpointProps) {
    super(scope, id, props);
    this._serve((binding) => {
      const archive = bindArchive(this, props, binding);
      if (archive.entry?.calls.length === 0 && !binding.environment.isSet('preloadModels')) {
        warn(
          this,
          'notAPipeline',
          `the default model ${quote(archive.entry.name)} calls no other model that synthesis can see; ` +
            'list the models that it calls in preloadModels, or use SingleModelEndpoint',
        );
      }
      return archive;
    });
  }
}
