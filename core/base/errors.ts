/** Every error code, with the HTTP status of the response that carries it. docs/errors.md explains each. */
export const ERROR_STATUS = {
  // The caller's request.
  REQUEST_MALFORMED: 400,
  REQUEST_TOO_LARGE: 413,
  MEDIA_TYPE_UNSUPPORTED: 415,
  ACCEPT_UNSUPPORTED: 406,
  ROUTE_NOT_FOUND: 404,
  INPUT_UNKNOWN: 400,
  INPUT_MISSING: 400,
  INPUT_DATATYPE: 400,
  INPUT_SHAPE: 400,
  INPUT_DATA: 400,
  OUTPUT_UNKNOWN: 400,
  OUTPUT_ENCODING: 400,
  SEQUENCE_INVALID: 400,
  MODEL_STREAMS: 400,
  MODEL_NOT_FOUND: 404,
  MODEL_ALREADY_LOADED: 409,

  // The archive and its settings.
  ARCHIVE_UNREADABLE: 400,
  ARCHIVE_LAYOUT: 400,
  CONFIG_SYNTAX: 400,
  CONFIG_INVALID: 400,
  CONFIG_UNSUPPORTED: 400,
  ENSEMBLE_INVALID: 400,
  HANDLER_INVALID: 400,
  REQUIREMENTS_INVALID: 400,
  DEFAULT_MODEL_AMBIGUOUS: 400,
  SETTING_INVALID: 400,
  USAGE: 400,

  // What a model's own code reports.
  MODEL_REJECTED_INPUT: 400,
  MODEL_UNSUPPORTED: 501,
  MODEL_UNAVAILABLE: 503,
  MODEL_FAILED: 500,

  // The server.
  LOAD_FAILED: 500,
  INSTALL_FAILED: 500,
  OUTPUT_INVALID: 500,
  RESPONSE_TOO_LARGE: 500,
  CALL_CYCLE: 500,
  WORKER_DIED: 500,
  INTERNAL: 500,
  NOT_READY: 503,
  QUEUE_REFUSED: 503,
  CANCELLED: 499,
  TIMEOUT: 504,
  OUT_OF_MEMORY: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** An error as it crosses a process boundary. */
export interface ErrorData {
  readonly code: ErrorCode;
  readonly message: string;
  /** The HTTP status, for the Python worker, which does not have the catalogue of codes. */
  readonly status?: number;
  /** The stack or traceback, for the log. Clients never see it. */
  readonly trace?: string;
}

/** A failure whose message is written for the user: the cause first, then the fix. */
export class ServingError extends Error {
  /** Keeps a coded error as it is, and gives any other the fallback code. */
  static from(error: unknown, fallback: ErrorCode = 'INTERNAL'): ServingError {
    return error instanceof ServingError
      ? error
      : new ServingError(fallback, messageOf(error), { cause: error, trace: (error as Error | undefined)?.stack });
  }

  static fromData({ code, message, trace }: ErrorData): ServingError {
    return new ServingError(code, message, { trace });
  }

  override readonly name = 'ServingError';

  /** The stack or traceback of the exception that it stands for. Unlike `cause`, this survives a process boundary. */
  readonly trace?: string;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions & { readonly trace?: string },
  ) {
    super(message, options);
    this.trace = options?.trace;
  }

  get status(): number {
    return ERROR_STATUS[this.code];
  }

  /** Returns the same error, with the place where it happened at the start of its message. */
  within(place: string): ServingError {
    return new ServingError(this.code, `${place}: ${this.message}`, { cause: this, trace: this.trace });
  }

  toData(): ErrorData {
    return { code: this.code, message: this.message, status: this.status, trace: this.trace };
  }
}

export function invalidConfig(message: string, options?: ErrorOptions): ServingError {
  return new ServingError('CONFIG_INVALID', message, options);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. */
export function systemCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
