import { PLATFORM_MESSAGE_CHARACTERS } from '../shared/limits';

/** An error of the SageMaker Runtime API, which the SDKs turn into an exception of the same name. */
export class PlatformError extends Error {
  static validation(message: string, status = 400): PlatformError {
    return new PlatformError('ValidationError', status, message);
  }

  static modelNotReady(message: string): PlatformError {
    return new PlatformError('ModelNotReadyException', 429, message);
  }

  static throttling(message: string): PlatformError {
    return new PlatformError('ThrottlingException', 400, message);
  }

  /** Any failure of the container. Status 0 means that it sent no response. */
  static model(originalStatus: number, body: string): PlatformError {
    const side = originalStatus >= 400 && originalStatus < 500 ? 'client' : 'server';
    return new PlatformError(
      'ModelError',
      424,
      `Received ${side} error (${originalStatus}) from primary with message "${body}"`,
      {
        ErrorCode: side === 'client' ? 'CLIENT_ERROR_FROM_MODEL' : 'INTERNAL_FAILURE_FROM_MODEL',
        OriginalStatusCode: originalStatus,
        OriginalMessage: body.slice(0, PLATFORM_MESSAGE_CHARACTERS),
      },
    );
  }

  constructor(
    readonly type: string,
    readonly status: number,
    message: string,
    private readonly details: object = {},
  ) {
    super(message.slice(0, PLATFORM_MESSAGE_CHARACTERS));
  }

  get body(): object {
    return { Message: this.message, ...this.details };
  }
}
