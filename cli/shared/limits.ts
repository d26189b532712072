export const LOCAL_PORT = 8420;
export const LOCAL_REGION = 'us-east-1';
export const LOCAL_ACCOUNT = '123456789012';

// SageMaker's limits for a real-time invocation, from its API model.
export const PLATFORM_TIME_LIMIT_SECONDS = 60;
/** A response stream gets eight minutes. */
export const PLATFORM_STREAM_TIME_FACTOR = 8;
export const PLATFORM_HEADER_CHARACTERS = 1024;
export const PLATFORM_MESSAGE_CHARACTERS = 2048;
