import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { EndpointBase } from './endpoint-base';
import type { EndpointBaseProps } from './endpoint-props';
import type { ModelSource } from './model-source';
import { bindArchiveSet } from './private/bind-archive-set';
import { warn } from './private/report';

/** Props for a `MultiModelEndpoint`. Give either `models`, or `bucket` and `prefix`. */
export interface MultiModelEndpointProps extends EndpointBaseProps {
  /**
   * The archives, by the `TargetModel` that callers use, which ends in `.tar.gz`. A change to any of them rolls out
   * under the same names.
   * @default - the archives are in `bucket`
   */
  readonly models?: { [targetModel: string]: ModelSource };

  /**
   * The model that answers for each archive of `models`, by its `TargetModel`.
   * @default - in each archive, the one model that nothing else calls
   */
  readonly defaultModels?: { [targetModel: string]: string };

  /**
   * An existing bucket that holds the archives. One that is added there can be called at once, with no deploy.
   * @default - the archives are given by `models`
   */
  readonly bucket?: IBucket;

  /**
   * The folder in `bucket`. A `TargetModel` is the rest of an archive's key. A missing last slash is added, unless
   * the prefix ends in a value that only a deployment can tell.
   * @default - the whole bucket
   */
  readonly prefix?: string;

  /**
   * The archives to call after each deploy, so that one instance has them loaded. SageMaker may unload them later.
   * @default - only those that the smoke test calls
   */
  readonly preloadModels?: string[];
}

const DOCUMENTED_GPU_TYPES = /^ml\.((g4dn|g5)\.(|2|4|8|16)xlarge|p2\.xlarge|p3\.2xlarge)$/;

/** An endpoint that serves many archives. SageMaker loads each on its first call, and unloads idle ones to make room. */
export class MultiModelEndpoint extends EndpointBase {
  public constructor(scope: Construct, id: string, props: MultiModelEndpointProps) {
    super(scope, id, props);
    this._serve({ isMultiModel: true, bindModels: (binding) => bindArchiveSet(this, props, binding) });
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
