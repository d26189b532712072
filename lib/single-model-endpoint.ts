import type { Construct } from 'constructs';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';
import { bindArchive } from './private/bind-archive';

/** Props for a `SingleModelEndpoint`. */
export interface SingleModelEndpointProps extends ArchiveEndpointProps {}

/** An endpoint that serves one model. */
export class SingleModelEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: SingleModelEndpointProps) {
    super(scope, id, props);
    this._serve({ ...props, isMultiModel: false, bindModels: (binding) => bindArchive(this, props, binding) });
  }
}
