"""Asks NVIDIA's driver whether this process can use the GPU. A framework or a model's code may hide the reason."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time

from smserve_worker.channel import Message

_DRIVER = "libcuda.so.1"

#: CUDA_SUCCESS, and CUDA_ERROR_NOT_READY, which only means that work is still running.
_HEALTHY = (0, 600)

#: CUDA's sticky errors: after one of these, every later CUDA call in the process fails too.
_FATAL = {
    214: "CUDA_ERROR_ECC_UNCORRECTABLE",
    220: "CUDA_ERROR_NVLINK_UNCORRECTABLE",
    700: "CUDA_ERROR_ILLEGAL_ADDRESS",
    702: "CUDA_ERROR_LAUNCH_TIMEOUT",
    710: "CUDA_ERROR_ASSERT",
    714: "CUDA_ERROR_HARDWARE_STACK_ERROR",
    715: "CUDA_ERROR_ILLEGAL_INSTRUCTION",
    716: "CUDA_ERROR_MISALIGNED_ADDRESS",
    717: "CUDA_ERROR_INVALID_ADDRESS_SPACE",
    718: "CUDA_ERROR_INVALID_PC",
    719: "CUDA_ERROR_LAUNCH_FAILED",
}

#: Looking for the driver searches the disk, which a model on the CPU should not pay for with every request.
_SEARCH_INTERVAL_SECONDS = 1.0


def driver_problem() -> str | None:
    """Returns the driver's explanation of why this process cannot use a GPU, or None if it can."""
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return f"NVIDIA's driver, {_DRIVER}, is not there"
    status, description = driver.cuInit(0), ctypes.c_char_p()
    driver.cuGetErrorString(status, ctypes.byref(description))
    return f"{(description.value or b'unknown').decode()} (CUDA error {status})" if status else None


class CudaHealth:
    def __init__(self) -> None:
        self._driver: ctypes.CDLL | None = None
        self._next_search_at = 0.0

    def report(self) -> Message:
        """Returns the CUDA health fields to add to a reply, which are empty if this thread has no CUDA context."""
        driver = self._driver or self._find_driver()
        if driver is None:
            return {}
        # Unlike a synchronisation, this never waits for the model's own work.
        status = driver.cuStreamQuery(None)
        if status in _FATAL:
            return {"cudaError": _FATAL[status]}
        return {"cudaWorks": True} if status in _HEALTHY else {}

    def _find_driver(self) -> ctypes.CDLL | None:
        """Returns the driver library only if the model has already loaded it, so a CPU model never loads it."""
        now = time.monotonic()
        if now >= self._next_search_at:
            self._next_search_at = now + _SEARCH_INTERVAL_SECONDS
            with contextlib.suppress(OSError):
                self._driver = ctypes.CDLL(_DRIVER, os.RTLD_NOLOAD)
        return self._driver
