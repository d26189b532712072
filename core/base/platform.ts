// SageMaker's headers and limits, which the emulator, the checks and the server share. Header names are in lower case,
// as Node gives them.

export const TARGET_MODEL_HEADER = 'x-amzn-sagemaker-target-model';

export const CUSTOM_ATTRIBUTES_HEADER = 'x-amzn-sagemaker-custom-attributes';

export const INFERENCE_ID_HEADER = 'x-amzn-sagemaker-inference-id';

/** The server logs the status of a request whose inference id starts so, and below it the event that it logs. */
export const SHADOW_TEST_PREFIX = 'smserve-shadow-test-';
export const SHADOW_TEST_EVENT = 'shadow_test';

/** The environment variable in which the SageMaker SDK names the inference script. */
export const PROGRAM_VARIABLE = 'SAGEMAKER_PROGRAM';

/** The environment variable in which the SageMaker SDK says where the inference script is. */
export const CODE_VARIABLE = 'SAGEMAKER_SUBMIT_DIRECTORY';

/** Matches the folder where SageMaker mounts an archive, which scripts and requirements often hard-code. */
export const MOUNTED_PATH = /^\/opt\/ml\/model(\/|$)/;

/** The maximum payload of a real-time request or response, according to SageMaker's API reference. */
export const PLATFORM_PAYLOAD_BYTES = 6_291_456;

/** The maximum payload according to SageMaker's developer guide. A size between the two limits may be accepted. */
export const MAX_PAYLOAD_BYTES = 25 * 2 ** 20;

/** SageMaker's deployment guardrails need a variant to keep its name through an update, so this never changes. */
export const FIRST_VARIANT_NAME = 'AllTraffic';

/** Matches SageMaker's refusal of a request to an inference component that has no copy. */
export const NO_COPY_MESSAGE = /Inference Component has no capacity/;

export const MAX_SERVERLESS_CONCURRENCY = 200;

/** The maximum payload of a serverless endpoint's request or response. */
export const SERVERLESS_PAYLOAD_BYTES = 4 * 2 ** 20;

/**
 * Judges a payload's size, and returns undefined if it certainly fits. `clause` continues a message that gives the
 * size.
 */
export function payloadLimitOn(
  bytes: number,
  isServerless = false,
): { severity: 'error' | 'warning'; clause: string } | undefined {
  if (isServerless && bytes > SERVERLESS_PAYLOAD_BYTES)
    return { severity: 'error', clause: `and a serverless endpoint allows ${SERVERLESS_PAYLOAD_BYTES} at most` };
  if (bytes > MAX_PAYLOAD_BYTES)
    return { severity: 'error', clause: `and SageMaker allows ${MAX_PAYLOAD_BYTES} at most` };
  if (bytes <= PLATFORM_PAYLOAD_BYTES) return undefined;
  return {
    severity: 'warning',
    clause: `which SageMaker may refuse: its API reference allows ${PLATFORM_PAYLOAD_BYTES}, and its guide 25 MB`,
  };
}

/** KServe's JSON followed by binary tensors, as Triton takes it on SageMaker. */
export const BINARY_MEDIA_TYPE = 'application/vnd.sagemaker-triton.binary+json';

/**
 * Clients parse the header size by cutting off a fixed prefix, so no other parameter may be added to this content type.
 */
export function binaryContentType(jsonSize: number): string {
  return `${BINARY_MEDIA_TYPE};json-header-size=${jsonSize}`;
}

export function logGroupOf(endpointName: string): string {
  return `/aws/sagemaker/Endpoints/${endpointName}`;
}

export function componentLogGroupOf(componentName: string): string {
  return `/aws/sagemaker/InferenceComponents/${componentName}`;
}

/** Named apart from the other settings, so that a Node worker can mention it without bundling every format. */
export const GPU_FALLBACK_VARIABLE = 'SMSERVE_GPU_FALLBACK';

/** Workers and helper threads name this in their errors, and the table of settings would cost each several megabytes. */
export const MAX_RESPONSE_VARIABLE = 'SMSERVE_MAX_RESPONSE_MB';
