export const LOCAL_PORT = 8420;
export const LOCAL_REGION = 'us-east-1';
export const LOCAL_ACCOUNT = '123456789012';

// SageMaker's limits for a real-time invocation, from its API model.
export const PLATFORM_TIME_LIMIT_SECONDS = 60;
/** A response stream gets eight minutes. */
export const PLATFORM_STREAM_TIME_FACTOR = 8;
export const PLATFORM_HEADER_CHARACTERS = 1024;
export const PLATFORM_MESSAGE_CHARACTERS = 2048;

// SageMaker's limits for an asynchronous invocation.
export const ASYNC_PAYLOAD_BYTES = 2 ** 30;
export const ASYNC_INLINE_BYTES = 128_000;
export const ASYNC_TTL_SECONDS = { least: 60, most: 21_600, usual: 21_600 };
export const ASYNC_TIMEOUT_SECONDS = { least: 1, most: 3600, usual: 900 };

/** Callers match these words of SageMaker's, to tell an asynchronous endpoint from a real-time one. */
export const WRONG_INFERENCE_TYPE = 'does not support this inference type';
