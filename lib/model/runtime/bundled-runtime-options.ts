/** A backend to install in the image, for archives in a bucket, whose needs synthesis cannot see. */
export enum Backend {
  /** ONNX Runtime. */
  ONNX = 'onnx',
  /** Steps in TypeScript or JavaScript, and the built-in image and tokenizer steps. */
  STEPS = 'steps',
  /** Python and NumPy, for a `model.py` or a handler that needs no framework. */
  PYTHON = 'python',
  /** TensorFlow, for a SavedModel or GraphDef in Triton's layout or TensorFlow Serving's. */
  TENSORFLOW = 'tensorflow',
  /** torch and torchvision, with the packages of TorchServe and of SageMaker's inference toolkit. */
  PYTORCH = 'pytorch',
  /** TensorRT. */
  TENSORRT = 'tensorrt',
  /** DALI. */
  DALI = 'dali',
  /** XGBoost, LightGBM and Treelite, for a forest in the layout of Triton's FIL backend. */
  FIL = 'fil',
  /** transformers and torch, with what pipelines for images and audio need. */
  HUGGING_FACE = 'huggingface',
  /** XGBoost, with scikit-learn and pandas. */
  XGBOOST = 'xgboost',
  /** scikit-learn, with pandas. */
  SCIKIT_LEARN = 'sklearn',
}

/** Exact versions of the frameworks, as on PyPI. A `requirements.txt` that contradicts one fails the build. */
export interface FrameworkVersions {
  /**
   * The version of TensorFlow.
   * @default - 2.22.0, or what the archive's requirements need
   */
  readonly tensorflow?: string;

  /**
   * The version of torch.
   * @default - 2.13.0, or what the archive's requirements need
   */
  readonly torch?: string;

  /**
   * The version of TensorRT, 10 or later. A plan loads only on the version that built it.
   * @default - the version that built each plan, and 11.4.0.106 for archives in a bucket
   */
  readonly tensorrt?: string;

  /**
   * The version of DALI.
   * @default - 2.4.0, or what the archive's requirements need
   */
  readonly dali?: string;
}

/** Options for the bundled runtime. */
export interface BundledRuntimeOptions {
  /**
   * The backends of archives in a bucket, so that the image has them and the endpoint needs no network to start.
   * @default - those that the assets use; for a bucket, that of `compatibleWith`, or else ONNX, STEPS and PYTHON, with any framework installed at load
   */
  readonly backends?: Backend[];

  /**
   * Requirements such as `librosa==0.11.0`, which every Python environment gets. List those of archives in a bucket.
   * @default - only each asset's own `requirements.txt`
   */
  readonly requirements?: string[];

  /**
   * Debian packages to add to the image, such as `ffmpeg`.
   * @default - none
   */
  readonly aptPackages?: string[];

  /**
   * A private Python index, which is searched before the public one. If it needs a password, export
   * `SMSERVE_PYTHON_INDEX_CREDENTIALS=user:password` where you run `cdk deploy`: that reaches the build as a secret.
   * @default - only the public index
   */
  readonly pythonIndexUrl?: string;

  /**
   * The version of Python: 3.7 or later.
   * @default - 3.11, or the nearest version that has wheels for an archive's pins
   */
  readonly pythonVersion?: string;

  /**
   * The AWS image that the archives were made for, such as `sagemaker-xgboost:1.7-1`. They get its Python, its packages'
   * versions and its default hooks, also if they are in a bucket. With no tag, as `pytorch-inference`, only its hooks.
   * @default - each archive's files and script tell
   */
  readonly compatibleWith?: string;

  /**
   * The day as of which packages that are not pinned are resolved, such as `2023-03-01`. With `today`, every archive
   * gets the default Python and the newest packages, whatever wrote its files.
   * @default - a month after the release of an archive's newest pin, or of the library that wrote it
   */
  readonly resolveAsOf?: string;

  /**
   * The CUDA release, on a GPU type. It decides the driver, the builds of torch, TensorRT and DALI, and the libraries
   * under ONNX Runtime, which needs 13.
   * @default '13.0.3'
   */
  readonly cudaVersion?: string;

  /**
   * The image that Node 24 comes from, such as a mirror's copy: `public.ecr.aws/docker/library/node:24-bookworm-slim`.
   * @default 'node:24-bookworm-slim'
   */
  readonly nodeImage?: string;

  /**
   * The base image: Debian 12, Ubuntu 22.04, or a later one of either. It needs neither Node nor CUDA.
   * @default - `nodeImage`
   */
  readonly baseImage?: string;

  /**
   * The versions of the frameworks, for the models that use them.
   * @default - this package's pinned versions
   */
  readonly frameworkVersions?: FrameworkVersions;

  /**
   * The AMI of the instances, which decides the GPU driver.
   * @default - on GPU types, `al2023-ami-sagemaker-inference-gpu-4-1` for CUDA 13 and `al2-ami-sagemaker-inference-gpu-3-1` for CUDA 12
   */
  readonly inferenceAmiVersion?: string;

  /**
   * The `--output` values for the image build. SageMaker needs a Docker manifest and refuses OCI ones. Podman does
   * not take this output type: there, pass `[]` and set `BUILDAH_FORMAT=docker`.
   * @default ['type=docker,oci-mediatypes=false']
   */
  readonly buildOutputs?: string[];
}
