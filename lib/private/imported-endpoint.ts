import type { Construct } from 'constructs';
import { EndpointReference } from '../endpoint-reference';
import { endpointArnOf, endpointNameOf } from './endpoint-name';
import { reportingFor } from './report';

export class ImportedEndpoint extends EndpointReference {
  public readonly endpointName: string;
  public readonly endpointArn: string;
  protected readonly _plainName: string;

  constructor(scope: Construct, id: string, name: string, variantName?: string) {
    super(scope, id, variantName);
    this.endpointName = reportingFor(this, () => endpointNameOf(this, String(name ?? '')));
    this._plainName = name;
    this.endpointArn = endpointArnOf(this, name);
  }
}
