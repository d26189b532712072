"""A TensorRT plan, on TensorRT 10 or later. Tensors are copied to the GPU and back for each request."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorrt as trt
from cuda.bindings import driver

from smserve_worker.channel import Message
from smserve_worker.cuda_health import driver_problem
from smserve_worker.engines import engine
from smserve_worker.engines.tensorrt_version import explain_refusal, without_prefix
from smserve_worker.errors import Refusal
from smserve_worker.logger import Logger
from smserve_worker.tensors import Tensor


def _checked(result: tuple[Any, ...]) -> Any:
    """Unwraps the status and optional value that CUDA's bindings return, and raises if the status is an error."""
    status, *values = result
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("the GPU is out of memory")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA failed with {status.name}")
    return values[0] if values else None


class _ErrorCollector(trt.ILogger):  # type: ignore[misc]
    """Collects TensorRT's errors, because its API returns only that a call failed, and logs the reason."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(message)
        elif severity == trt.ILogger.Severity.WARNING:
            Logger.log_warn(message)


class _DeviceMemory(trt.IOutputAllocator):  # type: ignore[misc]
    """One tensor's GPU buffer, which only grows. As an output allocator, it also handles data-dependent shapes."""

    def __init__(self) -> None:
        trt.IOutputAllocator.__init__(self)
        self.address, self._size = 0, 0
        self.shape: tuple[int, ...] = ()

    def reserve(self, size: int) -> int:
        if size > self._size or not self.address:
            if self.address:
                _checked(driver.cuMemFree(self.address))
            self.address, self._size = 0, 0
            self.address, self._size = int(_checked(driver.cuMemAlloc(max(size, 1)))), size
        return self.address

    def reallocate_output(self, _name: str, _memory: int, size: int, _alignment: int) -> int:
        return self.reserve(size)

    def reallocate_output_async(self, _name: str, _memory: int, size: int, _alignment: int, _stream: int) -> int:
        return self.reserve(size)

    def notify_shape(self, _name: str, shape: Any) -> None:
        self.shape = tuple(shape)


class TensorrtModel(engine.Engine):
    def __init__(self, spec: Message) -> None:
        if spec["device"]["kind"] == "CPU":
            raise Refusal("CONFIG_UNSUPPORTED", "TensorRT runs only on a GPU; remove KIND_CPU from the config")
        if int(trt.__version__.split(".")[0]) < 10:
            raise Refusal("CONFIG_UNSUPPORTED", f"this is TensorRT {trt.__version__}; build the plan with 10 or later")
        # With no device, TensorRT would crash the process.
        problem = driver_problem()
        if problem:
            raise Refusal("LOAD_FAILED", f"TensorRT {trt.__version__} cannot use the GPU: {problem}")
        _checked(driver.cuInit(0))
        device = _checked(driver.cuDeviceGet(spec["device"]["index"]))
        _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(device))))
        self._stream = _checked(driver.cuStreamCreate(0))

        self._messages = _ErrorCollector()
        trt.init_libnvinfer_plugins(self._messages, "")
        self._runtime = trt.Runtime(self._messages)
        # A version-compatible plan carries code, which is no less trusted than a model.py beside it.
        self._runtime.engine_host_code_allowed = True
        with open(spec["file"], "rb") as file:
            plan = without_prefix(file.read())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise Refusal("LOAD_FAILED", explain_refusal(plan, trt.__version__, self._messages.errors))
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise Refusal("LOAD_FAILED", f"TensorRT cannot start the plan: {' '.join(self._messages.errors)}")

        names = [self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors)]
        outputs = [name for name in names if self._engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]
        self._memory = {name: _DeviceMemory() for name in names}
        for name in outputs:
            self._context.set_output_allocator(name, self._memory[name])
        self.signature = {
            "input": self._describe([name for name in names if name not in outputs]),
            "output": self._describe(outputs),
        }

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> list[Tensor]:
        self._messages.errors.clear()
        for name, tensor in inputs.items():
            self._feed(name, tensor.as_numpy())
        if not self._context.execute_async_v3(int(self._stream)):
            raise Refusal("MODEL_FAILED", f"TensorRT could not run the plan: {' '.join(self._messages.errors)}")
        _checked(driver.cuStreamSynchronize(self._stream))
        return [Tensor(name, self._fetch(name)) for name in outputs]

    def _feed(self, name: str, array: Any) -> None:
        if not self._context.set_input_shape(name, array.shape):
            minimum, _optimum, maximum = self._engine.get_tensor_profile_shape(name, 0)
            raise Refusal(
                "INPUT_SHAPE",
                f"the plan takes input {name!r} from {list(minimum)} to {list(maximum)}, got {list(array.shape)}",
            )
        address = self._memory[name].reserve(array.nbytes)
        _checked(driver.cuMemcpyHtoDAsync(address, array.ctypes.data, array.nbytes, self._stream))
        self._context.set_tensor_address(name, address)

    def _fetch(self, name: str) -> Any:
        shape = tuple(self._context.get_tensor_shape(name))
        array = np.empty(self._memory[name].shape if -1 in shape else shape, self._numpy_type(name))
        if array.size:
            _checked(driver.cuMemcpyDtoH(array.ctypes.data, self._memory[name].address, array.nbytes))
        return array

    def _numpy_type(self, name: str) -> Any:
        return trt.nptype(self._engine.get_tensor_dtype(name))

    def _describe(self, names: list[str]) -> list[Message]:
        for name in names:
            is_linear = self._engine.get_tensor_format(name) == trt.TensorFormat.LINEAR
            if not is_linear or self._engine.get_tensor_location(name) != trt.TensorLocation.DEVICE:
                raise Refusal(
                    "CONFIG_UNSUPPORTED",
                    f"{name!r} is a shape tensor or is not linear; build the plan with ordinary inputs and outputs",
                )
        return engine.tensor_signatures(
            (name, self._numpy_type(name), tuple(self._engine.get_tensor_shape(name))) for name in names
        )
