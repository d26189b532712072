// Tells a model's refusal of a made-up request from a failure that any request would meet.

/**
 * The messages by which each container says that the model did not load, or that its code cannot run. A model may
 * rightly refuse zeros, but nothing should kill or hang its worker.
 */
const NOT_THE_REQUEST = new RegExp(
  [
    String.raw`"code":\s*"(LOAD_FAILED|INSTALL_FAILED|ARCHIVE_\w+|CONFIG_\w+|(ENSEMBLE|HANDLER|REQUIREMENTS)_INVALID|DEFAULT_MODEL_AMBIGUOUS|NOT_READY|OUT_OF_MEMORY)"`,
    String.raw`"code":\s*"(WORKER_DIED|TIMEOUT)"`,
    "[Ff]ailed to (load|register|start workers)|Model \\\\?'[^']+' is not ready|Request for unknown model",
    String.raw`ModuleNotFoundError|, in \w*model_fn|has no worker to serve|"Worker died|[Ss]ervable not found`,
    String.raw`No module named|cannot import name|\bname \\?'\w+\\?' is not defined|Read-only file system`,
    'Found no NVIDIA driver|not compiled with CUDA|Expected all tensors to be on the same device|no kernel image',
    String.raw`is not JSON serializable|(_fn|handler)\(\) (takes \d+ positional|missing \d+ required)`,
  ].join('|'),
);

/** The statuses with which a proxy in the container says that no model is behind it, or that a load has failed. */
const NO_MODEL_STATUSES = [404, 408, 502, 503, 504, 507];

export function mayBeRefusal(status: number, body: string): boolean {
  return !NO_MODEL_STATUSES.includes(status) && !NOT_THE_REQUEST.test(body);
}
