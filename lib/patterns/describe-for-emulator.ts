import type { CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { ENDPOINT_METADATA_KEY, type EndpointMetadata } from '../../toolchain/deployment/assembly';
import type { Model } from '../model/model';

/** Leaves on a resource what `smserve local` needs to know of a construct, and cannot read from any property. */
export function describeForEmulator(resource: CfnResource, { node }: Construct, model?: Model): void {
  const metadata: EndpointMetadata = {
    constructId: node.id,
    imageVariables: model?.image.variables,
    awsContainer: model?.runtime.awsContainer?.kind,
    hasOtherServer: model?.runtime.hasOtherServer,
  };
  resource.addMetadata(ENDPOINT_METADATA_KEY, metadata);
}
