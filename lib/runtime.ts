import type { Construct } from 'constructs';
import type { ModelDescription } from '../core/archive/description';
import type { InstanceType } from './instance-type';
import { bundledImage, type ServingImage } from './private/bundled-image';

/** Options for the bundled runtime. */
export interface BundledRuntimeOptions {
  /**
   * The host image, which decides the GPU driver. The CUDA image needs driver 580 or later.
   * @default - `al2023-ami-sagemaker-inference-gpu-4-1` on GPU types, except g7, which needs its own newer driver
   */
  readonly inferenceAmiVersion?: string;

  /**
   * The `--output` values for the image build. SageMaker needs a Docker manifest and has refused OCI ones. Podman does
   * not take this output type: there, pass `[]` and set `BUILDAH_FORMAT=docker`.
   * @default ['type=docker']
   */
  readonly buildOutputs?: string[];
}

/** The container that serves an endpoint's models. */
export class Runtime {
  /** This package's own server, in an image that `cdk deploy` builds: for the CPU or for CUDA, by the instance type. */
  public static bundled(options: BundledRuntimeOptions = {}): Runtime {
    return new Runtime(options);
  }

  private constructor(private readonly options: BundledRuntimeOptions) {}

  /**
   * `models` is undefined where synthesis cannot see the archives.
   * @internal
   */
  public _bind(
    scope: Construct,
    instanceType: InstanceType,
    models: readonly ModelDescription[] | undefined,
  ): ServingImage {
    return bundledImage(scope, { ...this.options, instanceType, models });
  }
}
