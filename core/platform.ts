// SageMaker's headers, which the emulator writes and the server reads. Lower case, as Node gives them.

export const TARGET_MODEL_HEADER = 'x-amzn-sagemaker-target-model';

export const CUSTOM_ATTRIBUTES_HEADER = 'x-amzn-sagemaker-custom-attributes';

/** The start of a path under the folder where SageMaker mounts an archive, which is how scripts name its files. */
export const MOUNTED_PATH = /^\/opt\/ml\/model(\/|$)/;

/** The largest body of a real-time request, and of its answer. */
export const PLATFORM_PAYLOAD_BYTES = 6_291_456;

/** KServe's JSON followed by binary tensors, as Triton takes it on SageMaker. */
export const BINARY_MEDIA_TYPE = 'application/vnd.sagemaker-triton.binary+json';

/** Clients find the size by cutting off a fixed prefix, so nothing may be added to this. */
export function binaryContentType(jsonSize: number): string {
  return `${BINARY_MEDIA_TYPE};json-header-size=${jsonSize}`;
}

export function logGroupOf(endpointName: string): string {
  return `/aws/sagemaker/Endpoints/${endpointName}`;
}
