/** Options for an image that this package does not build. */
export interface ImageRuntimeOptions {
  /**
   * The AMI of the instances, which decides the GPU driver.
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

/** The model server that an image runs, which decides how archives are packed and which variables are set. */
export enum ModelServer {
  /** This package's own server, in an image that was built from `smserve image`. */
  SMSERVE = 'smserve',
  /** The server of AWS's PyTorch container, in a copy of that image or one that is built on it. */
  PYTORCH = 'pytorch',
  /** The server of AWS's TensorFlow Serving container, in a copy of that image or one that is built on it. */
  TENSORFLOW = 'tensorflow',
  /** Any other server that keeps SageMaker's contract, as for `Runtime.fromContainer`. */
  OTHER = 'other',
}

/** Options for an image in an ECR repository, or an image asset. */
export interface OwnImageOptions extends ImageRuntimeOptions {
  /**
   * The model server that the image runs.
   * @default ModelServer.SMSERVE
   */
  readonly server?: ModelServer;
}
