import { quote } from '../../../core/text';
import { bundledImage, checkImageOptions } from './bundled-image';
import type { BundledRuntimeOptions } from './bundled-runtime-options';
import { checkImageName, registryImage } from './registry-image';
import type { RuntimeDefinition } from './serving-image';
import { tritonImage } from './triton-image';

/** Options for an image that is already in a registry. */
export interface ImageRuntimeOptions {
  /**
   * The host image, which decides the GPU driver.
   * @default - on GPU types, `al2023-ami-sagemaker-inference-gpu-4-1` for CUDA 13 and `al2-ami-sagemaker-inference-gpu-3-1` for earlier ones
   */
  readonly inferenceAmiVersion?: string;
}

/** Options for one of AWS's images. */
export interface AwsRuntimeOptions extends ImageRuntimeOptions {
  /**
   * The account whose registry has the image.
   * @default - that of AWS's Deep Learning Containers in the stack's region
   */
  readonly account?: string;
}

/** The container that serves an endpoint's models. */
export class Runtime {
  /** This package's own server, in an image that `cdk deploy` builds: for the CPU or for CUDA, by the instance type. */
  public static bundled(options: BundledRuntimeOptions = {}): Runtime {
    checkImageOptions(options);
    return new Runtime({
      buildOptions: options,
      bindImage: (scope, machine, archives) => bundledImage(scope, { ...options, machine, archives }),
    });
  }

  /**
   * This package's own server, in an image that you built from `smserve image`. It installs at start what it lacks.
   *
   * @param image its address in ECR, as `repository.repositoryUriForTag(tag)` gives it
   */
  public static fromImage(image: string, options: ImageRuntimeOptions = {}): Runtime {
    checkImageName(image, false);
    return new Runtime({
      bindImage: (scope, machine) => registryImage(scope, machine, { ...options, image, cudaMajor: 13 }),
    });
  }

  /**
   * AWS's Triton image, for the CPU or the GPU by the instance type.
   *
   * @param version a release that AWS has published, such as `26.05`
   */
  public static triton(version: string, options: AwsRuntimeOptions = {}): Runtime {
    if (typeof version !== 'string' || !/^\d\d\.(0[1-9]|1[0-2])$/.test(version))
      throw new Error(`Triton's version is ${quote(String(version))}; give its release as text, such as '26.05'`);
    return new Runtime({
      awsContainer: { kind: 'triton', version },
      bindImage: (scope, machine) => tritonImage(scope, machine, version, options),
    });
  }

  /**
   * AWS's PyTorch container, or an image that is built on it.
   *
   * @param image an address in ECR, or one of AWS's by name, such as `pytorch-inference:2.6.0-gpu-py312`
   */
  public static pytorch(image: string, options: AwsRuntimeOptions = {}): Runtime {
    return Runtime.ofFramework('pytorch', image, options);
  }

  /**
   * AWS's TensorFlow Serving container, or an image that is built on it.
   *
   * @param image an address in ECR, or one of AWS's by name, such as `tensorflow-inference:2.20.0-gpu-py312`
   */
  public static tensorflow(image: string, options: AwsRuntimeOptions = {}): Runtime {
    return Runtime.ofFramework('tensorflow', image, options);
  }

  private static ofFramework(kind: 'pytorch' | 'tensorflow', image: string, options: AwsRuntimeOptions): Runtime {
    checkImageName(image, true);
    const cudaMajor = Number(/-cu(\d\d)\d/.exec(image)?.[1] ?? 12);
    return new Runtime({
      awsContainer: { kind },
      bindImage: (scope, machine) => registryImage(scope, machine, { ...options, image, cudaMajor }),
    });
  }

  private constructor(private readonly definition: RuntimeDefinition) {}

  /** @internal */
  public get _definition(): RuntimeDefinition {
    return this.definition;
  }
}
