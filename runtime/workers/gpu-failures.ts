// How the frameworks word the two failures of a GPU that the server must act on.

/** Each is from a framework's own library, and none is said of main memory alone. */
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

/** After one of these, every CUDA call of the process fails. Each is by its description and by its two names. */
const FATAL = [
  /device-side assert triggered|CUDA_ERROR_ASSERT|cudaErrorAssert/,
  /an illegal (memory access|instruction) was encountered|CUDA_ERROR_ILLEGAL_|cudaErrorIllegal(Address|Instruction)/,
  /CUDA.{0,60}misaligned address|CUDA_ERROR_MISALIGNED_ADDRESS|cudaErrorMisalignedAddress/is,
  /unspecified launch failure|the launch timed out and was terminated|CUDA_ERROR_LAUNCH_(FAILED|TIMEOUT)|cudaErrorLaunch(Failure|Timeout)/,
  /uncorrectable (ECC|NVLink) error|_UNCORRECTABLE|cudaError\w+Uncorrectable/,
  /CUDA_ERROR_(HARDWARE_STACK_ERROR|INVALID_PC|INVALID_ADDRESS_SPACE)|cudaError(HardwareStackError|InvalidPc|InvalidAddressSpace)/,
];

/** It completes "its worker ...". */
export const LOST_CUDA = 'can no longer use CUDA, and is being replaced';

export function isGpuOutOfMemory(message: string): boolean {
  return OUT_OF_MEMORY.some((pattern) => pattern.test(message));
}

/**
 * A model that passes on the failure of one that it called is itself unharmed, and so is one whose error only quotes
 * the `inputs`. If its CUDA is dead all the same, the next request shows that.
 */
export function isFatalToCuda(message: string, inputs: () => readonly Buffer[] = () => []): boolean {
  if (message.includes(LOST_CUDA)) return false;
  const phrases = FATAL.flatMap((pattern) => pattern.exec(message)?.[0] ?? []);
  return phrases.some((phrase) => !inputs().some((bytes) => bytes.includes(phrase)));
}
