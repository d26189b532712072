import type { Construct } from 'constructs';
import { bindSingleArchive } from '../model/archives/bind-single-archive';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';

/** Props for a `SingleModelEndpoint`. */
export interface SingleModelEndpointProps extends ArchiveEndpointProps {}

/** An endpoint that serves one model. */
export class SingleModelEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: SingleModelEndpointProps) {
    super(scope, id, props);
    this._serve((endpoint, binding) => bindSingleArchive(endpoint, props, binding), props);
  }
}
