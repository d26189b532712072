import type { IEndpoint } from 'aws-cdk-lib/aws-sagemaker';
import type { Construct } from 'constructs';
import { reportingFor } from '../common/report';
import { EndpointReference } from './endpoint-reference';
import { endpointArnOf, endpointNameOf } from './names';

/** An endpoint that exists outside this app, and is taken to be in the account and the region of its stack. */
export class ImportedEndpoint extends EndpointReference implements IEndpoint {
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
