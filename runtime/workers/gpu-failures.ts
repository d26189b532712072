// Recognises, from frameworks' error messages, the two GPU failures that the server must act on.

/** Each pattern comes from a framework's own message, and none matches a lack of host memory. */
const OUT_OF_MEMORY = [
  // CUDA and its libraries, through any framework.
  /CUDA.{0,40}out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|ALLOC(ATION)?_FAILED/is,
  // TensorFlow and XLA.
  /OOM when allocating.*GPU|Dst tensor is not initialized|GPU\S* ran out of memory/s,
  /(ResourceExhaustedError|RESOURCE_EXHAUSTED).*(out of memory|failed to allocate)/is,
  // ONNX Runtime.
  /Failed to allocate memory for requested buffer|Available memory of \d+ is smaller than requested|BFCArena.*Failed to allocate/s,
  // TensorRT, and torch's and CuPy's classes.
  /OutOfMemory|the GPU is out of memory|bytes\) could not be allocated/,
  // DALI.
  /Can't allocate \d+ bytes on device/,
];

/**
 * After any of these errors, every CUDA call in the process fails. Each is matched by its description, and by its names
 * in the driver API and the runtime API.
 */
const FATAL = [
  /device-side assert triggered|CUDA_ERROR_ASSERT|cudaErrorAssert/,
  /an illegal (memory access|instruction) was encountered|CUDA_ERROR_ILLEGAL_|cudaErrorIllegal(Address|Instruction)/,
  /CUDA.{0,60}misaligned address|CUDA_ERROR_MISALIGNED_ADDRESS|cudaErrorMisalignedAddress/is,
  /unspecified launch failure|the launch timed out and was terminated|CUDA_ERROR_LAUNCH_(FAILED|TIMEOUT)|cudaErrorLaunch(Failure|Timeout)/,
  /uncorrectable (ECC|NVLink) error|_UNCORRECTABLE|cudaError\w+Uncorrectable/,
  /CUDA_ERROR_(HARDWARE_STACK_ERROR|INVALID_PC|INVALID_ADDRESS_SPACE)|cudaError(HardwareStackError|InvalidPc|InvalidAddressSpace)/,
];

/** This text completes the message "its worker ...". */
export const LOST_CUDA = 'can no longer use CUDA, and is being replaced';

export function isGpuOutOfMemory(message: string): boolean {
  return OUT_OF_MEMORY.some((pattern) => pattern.test(message));
}

/**
 * Checks whether an error shows that CUDA is unusable in the worker that raised it. It does not if it only relays
 * another model's failure or quotes the request's `inputs`. If CUDA is lost anyway, the next request reveals that.
 */
export function isFatalToCuda(message: string, inputs: () => readonly Buffer[] = () => []): boolean {
  if (message.includes(LOST_CUDA)) return false;
  const phrases = FATAL.flatMap((pattern) => pattern.exec(message)?.[0] ?? []);
  return phrases.some((phrase) => !inputs().some((bytes) => bytes.includes(phrase)));
}
