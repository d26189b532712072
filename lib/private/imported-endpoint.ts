import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { EndpointReference } from '../endpoint-reference';
import { endpointNameOf } from './endpoint-name';
import { reportingFor } from './report';

export class ImportedEndpoint extends EndpointReference {
  public readonly endpointName: string;
  public readonly endpointArn: string;
  protected readonly _plainName: string;

  constructor(scope: Construct, id: string, name: string, variantName?: string) {
    super(scope, id, variantName);
    this.endpointName = reportingFor(this, () => endpointNameOf(this, String(name ?? '')));
    this._plainName = name;
    // SageMaker puts an endpoint's name in lower case in its ARN.
    const resourceName = Token.isUnresolved(name) ? name : name.toLowerCase();
    this.endpointArn = Stack.of(this).formatArn({ service: 'sagemaker', resource: 'endpoint', resourceName });
  }
}
