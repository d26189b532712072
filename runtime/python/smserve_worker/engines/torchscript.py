"""A TorchScript model in Triton's layout, with Triton's rules for matching tensors to arguments and results."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

from smserve_worker.channel import Message
from smserve_worker.engines import engine
from smserve_worker.engines.torch_loading import load_torchscript
from smserve_worker.errors import Refusal
from smserve_worker.tensors import Tensor


class TorchscriptModel(engine.Engine):
    def __init__(self, spec: Message) -> None:
        config, device = spec["config"], spec["device"]
        engine.require_declared(config, "TorchScript")
        if device["kind"] == "GPU":
            if not torch.cuda.is_available():
                raise engine.no_gpu(f"torch {torch.__version__}")
            # A tensor that the model makes on plain "cuda" would otherwise land on the first GPU.
            torch.cuda.set_device(device["index"])
        torch.set_num_threads(engine.count_parameter(spec, "INTRA_OP_THREAD_COUNT", spec["threads"]))
        torch.set_num_interop_threads(engine.count_parameter(spec, "INTER_OP_THREAD_COUNT", 1))
        torch.backends.cudnn.enabled = not engine.flag_parameter(spec, "DISABLE_CUDNN")
        self._is_optimized = not engine.flag_parameter(spec, "DISABLE_OPTIMIZED_EXECUTION")
        self._mode = torch.inference_mode if engine.flag_parameter(spec, "INFERENCE_MODE", True) else torch.no_grad
        # With KIND_MODEL, the weights stay where they were saved, and the model moves its inputs itself.
        self._device = {"CPU": "cpu", "GPU": f"cuda:{device['index']}"}.get(device["kind"])
        self._module = load_torchscript(spec["file"], self._device, "load it from a model.py").eval()
        self._arguments = _arguments_by_input(self._module.forward.schema.arguments[1:], config)
        self._output_positions = _positions(engine.declared_names(config, "output"))
        self._untyped = json.loads(engine.parameter(spec, "smserve_any_type", "[]"))
        self._has_batch_dimension = config["max_batch_size"] > 0

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> list[Tensor]:
        values = {name: self._narrowed(name, self._to_torch(tensor)) for name, tensor in inputs.items()}
        with self._mode(), torch.jit.optimized_execution(self._is_optimized):
            if self._arguments is None:
                result = self._module(values)
            else:
                result = self._module(**{self._arguments[name]: value for name, value in values.items()})
        return [self._from_torch(name, self._pick(result, name)) for name in outputs]

    def _narrowed(self, name: str, value: Any) -> Any:
        """In a pipeline, an input of no known type may be NumPy's default float, which FP32 weights cannot take."""
        is_wide = isinstance(value, torch.Tensor) and value.dtype == torch.float64 and f"input {name}" in self._untyped
        weights = next(self._module.parameters(), None) if is_wide else None
        return value if weights is None else value.to(weights.dtype)

    def _to_torch(self, tensor: Tensor) -> Any:
        if tensor._datatype == "BYTES":
            return tensor.as_numpy().ravel().tolist()
        return from_dlpack(tensor.to_dlpack()).to(self._device)

    def _from_torch(self, name: str, value: Any) -> Tensor:
        if _is_strings(value):
            return Tensor(name, np.array(value, object).reshape((-1, 1) if self._has_batch_dimension else -1))
        if not isinstance(value, torch.Tensor):
            raise Refusal("OUTPUT_INVALID", f"output {name!r} must be a tensor or strings, got {type(value).__name__}")
        return Tensor.from_dlpack(name, to_dlpack(value.detach().cpu().contiguous()))

    def _pick(self, result: Any, name: str) -> Any:
        if isinstance(result, dict):
            if name not in result:
                raise Refusal("OUTPUT_INVALID", f"the model returned {list(result)}, and the config declares {name!r}")
            return result[name]
        results = result if isinstance(result, (tuple, list)) and not _is_strings(result) else [result]
        position = self._output_positions[name]
        if position >= len(results):
            raise Refusal(
                "OUTPUT_INVALID",
                f"output {name!r} stands for result {position}, counted from 0, but the model returned {len(results)}",
            )
        return results[position]


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _positions(names: list[str]) -> dict[str, int]:
    """Maps each name to a position: the N of NAME__N if all names have one, and otherwise the config's order."""
    numbers = [int(match[1]) for match in (re.search(r"__(\d+)$", name) for name in names) if match]
    return dict(zip(names, numbers if len(numbers) == len(names) else range(len(names))))


def _arguments_by_input(arguments: list[Any], config: Message) -> dict[str, str] | None:
    """Maps each input to an argument of ``forward``. Returns None if its only argument is a dict of all inputs."""
    if len(arguments) == 1 and str(arguments[0].type).startswith("Dict["):
        return None
    inputs, names = engine.declared_names(config, "input"), [argument.name for argument in arguments]
    positions = {name: names.index(name) for name in inputs} if set(inputs) <= set(names) else _positions(inputs)
    required = {index for index, argument in enumerate(arguments) if not argument.has_default_value()}
    taken = set(positions.values())
    if len(taken) < len(inputs) or not required <= taken <= set(range(len(names))):
        raise Refusal(
            "CONFIG_INVALID",
            f"the config declares the inputs {inputs}, but forward() takes {names}; "
            "declare one for each, by its name or as INPUT__0, INPUT__1 and so on",
        )
    return {name: names[position] for name, position in positions.items()}
