// SageMaker's headers, which the emulator writes and the server reads. Lower case, as Node gives them.

export const TARGET_MODEL_HEADER = 'x-amzn-sagemaker-target-model';

export const CUSTOM_ATTRIBUTES_HEADER = 'x-amzn-sagemaker-custom-attributes';

/** The environment variable in which the SageMaker SDK names the inference script. */
export const PROGRAM_VARIABLE = 'SAGEMAKER_PROGRAM';

/** The start of a path under the folder where SageMaker mounts an archive, which is how scripts name its files. */
export const MOUNTED_PATH = /^\/opt\/ml\/model(\/|$)/;

/** The largest body of a real-time request, and of its answer, by SageMaker's API model. */
export const PLATFORM_PAYLOAD_BYTES = 6_291_456;

/** The same by its developer guide. What lies between the two may pass. */
export const MOST_PAYLOAD_BYTES = 25 * 2 ** 20;

/** Undefined for a size that certainly passes. `clause` follows one that gives the size. */
export function payloadLimitOn(bytes: number): { severity: 'error' | 'warning'; clause: string } | undefined {
  if (bytes > MOST_PAYLOAD_BYTES)
    return { severity: 'error', clause: `and SageMaker allows ${MOST_PAYLOAD_BYTES} at most` };
  if (bytes <= PLATFORM_PAYLOAD_BYTES) return undefined;
  return {
    severity: 'warning',
    clause: `which SageMaker may refuse: its API reference allows ${PLATFORM_PAYLOAD_BYTES}, and its guide 25 MB`,
  };
}

/** KServe's JSON followed by binary tensors, as Triton takes it on SageMaker. */
export const BINARY_MEDIA_TYPE = 'application/vnd.sagemaker-triton.binary+json';

/** Clients find the size by cutting off a fixed prefix, so nothing may be added to this. */
export function binaryContentType(jsonSize: number): string {
  return `${BINARY_MEDIA_TYPE};json-header-size=${jsonSize}`;
}

export function logGroupOf(endpointName: string): string {
  return `/aws/sagemaker/Endpoints/${endpointName}`;
}
