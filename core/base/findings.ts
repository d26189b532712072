import { type ErrorCode, ServingError } from './errors';

export type Severity = 'error' | 'warning' | 'info';

/**
 * Every finding's code. A code never changes, because users acknowledge warnings by it, and docs/checks.md explains
 * each. Beside it is its usual severity and, for an error that stops the runtime from loading the model, the error code
 * of that failure. The runtime tries to load a model with any other error, since trying is the surer test.
 */
export const FINDINGS = {
  // Files.
  ARCHIVE_UNREADABLE: ['error', 'ARCHIVE_UNREADABLE'],
  ARCHIVE_LAYOUT: ['error', 'ARCHIVE_LAYOUT'],
  FILE_MISSING: ['error', 'ARCHIVE_LAYOUT'],
  FILE_EMPTY: ['error', 'ARCHIVE_LAYOUT'],
  FILE_IS_LFS_POINTER: ['error', 'ARCHIVE_LAYOUT'],
  FILE_DAMAGED: ['error'],
  FILE_WRONG_KIND: ['error'],
  FILE_READ_ONLY: ['warning'],
  FORMAT_UNSUPPORTED: ['error', 'CONFIG_UNSUPPORTED'],
  FORMAT_CHOSEN: ['info'],
  REVISION_UNPINNED: ['warning'],
  TASK_UNKNOWN: ['error', 'CONFIG_INVALID'],

  // Configs.
  CONFIG_SYNTAX: ['error', 'CONFIG_SYNTAX'],
  CONFIG_UNKNOWN_FIELD: ['error', 'CONFIG_SYNTAX'],
  CONFIG_PLACEHOLDER: ['error', 'CONFIG_SYNTAX'],
  CONFIG_PLACEHOLDER_IN_STRING: ['error'],
  CONFIG_INVALID: ['error', 'CONFIG_INVALID'],
  CONFIG_UNSUPPORTED: ['error', 'CONFIG_UNSUPPORTED'],
  BACKEND_UNSUPPORTED: ['error', 'CONFIG_UNSUPPORTED'],
  TENSOR_MISMATCH: ['error', 'CONFIG_INVALID'],
  NAME_MISMATCH: ['error'],
  CONFIG_MISPLACED: ['warning'],

  // How models call each other.
  STEP_UNKNOWN: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_TENSOR_MISSING: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_CYCLE: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_TYPE_CONFLICT: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_SHAPE_CONFLICT: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_BATCH_CONFLICT: ['error', 'ENSEMBLE_INVALID'],
  ENSEMBLE_INVALID: ['error', 'ENSEMBLE_INVALID'],
  PIPELINE_INVALID: ['error'],
  PIPELINE_WIRED: ['info'],
  TENSOR_ASSUMED: ['warning'],
  CALL_TARGET_UNKNOWN: ['error'],
  ENTRY_AMBIGUOUS: ['error', 'DEFAULT_MODEL_AMBIGUOUS'],
  MODEL_UNKNOWN: ['error', 'MODEL_NOT_FOUND'],

  // Python.
  PYTHON_SYNTAX: ['error'],
  MODEL_CLASS_MISSING: ['error'],
  HANDLER_INVALID: ['error', 'HANDLER_INVALID'],
  HANDLER_UNUSED: ['warning'],
  CODE_FAILS: ['error'],
  VARIABLE_MISSING: ['warning'],
  IMPORT_MISSING: ['error'],
  PICKLE_CLASS_MISSING: ['error'],
  PYTHON_MISMATCH: ['error'],
  PLATFORM_MISMATCH: ['error'],
  IMPORT_UNCERTAIN: ['warning'],
  REQUIREMENTS_INVALID: ['error', 'REQUIREMENTS_INVALID'],
  REQUIREMENTS_UNRESOLVED: ['error'],
  LOCK_STALE: ['error', 'REQUIREMENTS_INVALID'],
  VERSION_CHOSEN: ['info'],
  VERSION_UNCERTAIN: ['warning'],

  // The instance and the endpoint.
  GPU_REQUIRED: ['error', 'CONFIG_UNSUPPORTED'],
  GPU_UNUSED: ['warning'],
  GPU_UNSUPPORTED: ['error'],
  CUDA_CONFLICT: ['error'],
  TENSORRT_VERSION: ['error', 'CONFIG_UNSUPPORTED'],
  ONNX_VERSION: ['error'],
  DRIVER_TOO_OLD: ['warning'],
  MEMORY_EXCEEDED: ['error'],
  COMPONENTS_DO_NOT_FIT: ['error'],
  POLICIES_TOO_LARGE: ['error'],
  RESOURCES_CHOSEN: ['info'],
  SLOW_COLD_START: ['warning'],
  PAYLOAD_TOO_LARGE: ['error'],
  LIMIT_NOT_RAISED: ['warning'],
  INSTALL_WITHOUT_NETWORK: ['error'],
  DOWNLOAD_WITHOUT_NETWORK: ['error'],
  ENVIRONMENT_LIMIT: ['error'],
  FEATURE_REFUSED: ['error'],
  RUNTIME_MISMATCH: ['error'],
  SMOKE_TEST_WEAK: ['info'],
  IDLE_COST: ['info'],

  // smserve check --run.
  RUN_LOAD_FAILED: ['error'],
  RUN_REQUEST_FAILED: ['error'],

  // Automatic repairs, and settings that are ignored.
  REPAIR_WRAPPER_FOLDER: ['info'],
  REPAIR_MODEL_AT_TOP: ['info'],
  REPAIR_VERSION_FOLDER: ['info'],
  REPAIR_VERSION_NAME: ['info'],
  REPAIR_FILE_NAME: ['info'],
  REPAIR_CODE_PLACE: ['info'],
  REPAIR_CLUTTER: ['info'],
  REPAIR_EXTRA_FILES: ['info'],
  REPAIR_LINKS: ['info'],
  REPAIR_ARCHIVE_FORMAT: ['info'],
  REPAIR_ENCODING: ['info'],
  CONFIG_NO_EFFECT: ['info'],
  CHECK_SKIPPED: ['info'],
} as const satisfies Record<string, readonly [Severity, ErrorCode?]>;

export type FindingCode = keyof typeof FINDINGS;

/** A place in an archive. The file's path is relative to the top of the archive. */
export interface Place {
  readonly file?: string;
  readonly line?: number;
}

/** One thing that a check found. It is plain data: it crosses processes and is cached. */
export interface Finding extends Place {
  readonly severity: Severity;
  readonly code: FindingCode;
  /** The cause, with the values in conflict. */
  readonly message: string;
  readonly fix: string;
}

export function finding(code: FindingCode, place: Place, message: string, fix: string, severity?: Severity): Finding {
  return {
    severity: severity ?? FINDINGS[code][0],
    code,
    file: place.file || undefined,
    line: place.line,
    message,
    fix,
  };
}

/** A note that something was read leniently, so that the user has nothing to fix. */
export function repair(code: FindingCode, file: string | undefined, message: string): Finding {
  return finding(code, { file }, message, 'nothing to do');
}

export function isError({ severity }: Finding): boolean {
  return severity === 'error';
}

function errorCodeOf({ code }: Finding): ErrorCode | undefined {
  return (FINDINGS[code] as readonly [Severity, ErrorCode?])[1];
}

export function stopsLoad(found: Finding): boolean {
  return isError(found) && errorCodeOf(found) !== undefined;
}

export function placeOf({ file, line }: Place): string {
  return [file, file && line].filter(Boolean).join(':');
}

/** Formats a finding on one line, as it appears in an error message. */
export function describeFinding(found: Finding): string {
  return [placeOf(found), `${found.message}; ${found.fix}`].filter(Boolean).join(': ');
}

/** Findings as an error, for code that cannot go on past them. */
export class FindingError extends ServingError {
  readonly findings: readonly Finding[];

  constructor(first: Finding, ...others: readonly Finding[]) {
    super(errorCodeOf(first) ?? 'USAGE', [first, ...others].map(describeFinding).join('\n'));
    this.findings = [first, ...others];
  }
}

/** Throws a finding. `cause` is the error that revealed it, if there was one. */
export function failWith(code: FindingCode, place: Place, message: string, fix: string, cause?: unknown): never {
  const error = new FindingError(finding(code, place, message, fix));
  if (cause !== undefined) error.cause = cause;
  throw error;
}

export function throwIfAny(findings: Iterable<Finding>): void {
  const [first, ...others] = findings;
  if (first) throw new FindingError(first, ...others);
}

/** Returns the findings that an error carries. Any other error is a bug of ours, and is rethrown. */
export function findingsOf(error: unknown): readonly Finding[] {
  if (error instanceof FindingError) return error.findings;
  throw error;
}
