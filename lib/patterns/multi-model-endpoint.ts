import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { reportingFor, warn } from '../common/report';
import { bindArchiveSet } from '../model/archives/bind-archive-set';
import type { ModelSource } from '../model/archives/model-source';
import type { ArchiveEndpointProps } from './archive-endpoint-props';
import { EndpointBase } from './endpoint-base';
import type { EndpointBaseProps } from './endpoint-props';

/** Props for a `MultiModelEndpoint`. Give either `models`, or `bucket` and `prefix`. */
export interface MultiModelEndpointProps extends EndpointBaseProps {
  /**
   * The archives, by the `TargetModel` that callers use, which ends in `.tar.gz`. A change to any of them rolls out
   * under the same names.
   * @default - the archives are in `bucket`
   */
  readonly models?: { [targetModel: string]: ModelSource };

  /**
   * The model that handles the requests to each archive of `models`, by the archive's `TargetModel`.
   * @default - in each archive, the one model that nothing else calls
   */
  readonly defaultModels?: { [targetModel: string]: string };

  /**
   * An existing bucket that holds the archives. One that is added there can be invoked at once, with no deploy.
   * @default - the archives are given by `models`
   */
  readonly bucket?: IBucket;

  /**
   * The folder in `bucket`. A `TargetModel` is the rest of an archive's key. A missing trailing slash is added,
   * unless the prefix ends in a token.
   * @default - the whole bucket
   */
  readonly prefix?: string;

  /**
   * The archives to invoke after each deploy, so that one instance has them loaded. SageMaker may unload them later.
   * @default - only those that the smoke test invokes
   */
  readonly preloadModels?: string[];
}

const DOCUMENTED_GPU_TYPES = /^ml\.((g4dn|g5)\.(|2|4|8|16)xlarge|p2\.xlarge|p3\.2xlarge)$/;

/**
 * An endpoint that serves many archives. SageMaker loads each on its first request, and unloads idle ones to make room.
 */
export class MultiModelEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: MultiModelEndpointProps) {
    super(scope, id, props);
    reportingFor(this, () => refuseSingleArchiveProps(props));
    this._serve((endpoint, binding) => bindArchiveSet(endpoint, props, binding));
    const { hasGpu, name } = this.instanceType;
    if (hasGpu && !DOCUMENTED_GPU_TYPES.test(name))
      warn(
        this,
        'gpuMultiModel',
        `AWS documents multi-model endpoints on GPUs only for one-GPU g4dn and g5 types, and may refuse ${name}; if it does, use a type ` +
          'such as ml.g5.xlarge, or put the models in one archive on a SingleModelEndpoint and pick one with the custom attribute model=NAME',
      );
  }
}

/** The props' type has neither of these, but a JavaScript caller or a spread object may pass them. */
function refuseSingleArchiveProps(props: MultiModelEndpointProps & Partial<ArchiveEndpointProps>): void {
  for (const prop of ['asyncInference', 'dataCapture'] as const)
    if (props[prop])
      throw new Error(
        `SageMaker refuses ${prop} on a multi-model endpoint; put the models in one archive on a SingleModelEndpoint`,
      );
}
