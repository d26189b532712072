"""Code that the engine adapters share. The front process concatenates a batch, so an engine sees one request."""

from __future__ import annotations

from typing import Any, Iterable

import numpy as np

from smserve_worker.channel import Message
from smserve_worker.cuda_health import driver_problem
from smserve_worker.errors import Refusal
from smserve_worker.model import Model
from smserve_worker.tensors import Tensor, datatype_of, tensor_from_wire, tensor_to_wire


class Engine(Model):
    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> list[Tensor]:
        raise NotImplementedError

    def execute(self, parts: list[Message]) -> list[Message]:
        return [
            {"tensors": [tensor_to_wire(each) for each in self.run(inputs_of(part), part["outputs"])]} for part in parts
        ]


def inputs_of(part: Message) -> dict[str, Tensor]:
    return {wire["name"]: tensor_from_wire(wire) for wire in part["tensors"]}


def parameter(spec: Message, key: str, default: str = "") -> str:
    return str(spec["config"]["parameters"].get(key, {}).get("string_value") or default)


def flag_parameter(spec: Message, key: str, default: bool = False) -> bool:
    return parameter(spec, key, str(default)).lower() in ("1", "on", "true", "yes")


def count_parameter(spec: Message, key: str, default: int) -> int:
    """As in Triton, a count below 1 means the default."""
    written = parameter(spec, key, "0")
    try:
        return int(written) if int(written) > 0 else default
    except ValueError:
        raise Refusal("CONFIG_INVALID", f"the parameter {key} is {written!r}; make it a whole number") from None


def declared_names(config: Message, kind: str) -> list[str]:
    """The names of a config's inputs or outputs, followed by those that the sequence batcher adds."""
    sequences = config.get("sequence_batching", {})
    controls = sequences.get("control_input", []) if kind == "input" else []
    states = [state[f"{kind}_name"] for state in sequences.get("state", [])]
    return list(dict.fromkeys([*(tensor["name"] for tensor in [*config[kind], *controls]), *states]))


def require_declared(config: Message, what: str) -> None:
    if not (config["input"] and config["output"]):
        raise Refusal("CONFIG_INVALID", f"{what} does not list its tensors; declare input and output in the config")


def tensor_signatures(tensors: Iterable[tuple[str, Any, Iterable[int]]]) -> list[Message]:
    """Builds a signature from names, NumPy types and shapes. It omits a tensor whose type the protocol lacks."""
    found = [(name, datatype_of(np.dtype(numpy_type)), shape) for name, numpy_type, shape in tensors]
    return [
        {"name": name, "dataType": "TYPE_STRING" if datatype == "BYTES" else f"TYPE_{datatype}", "shape": list(shape)}
        for name, datatype, shape in found
        if datatype
    ]


def no_gpu(framework: str, alternative: str = "set KIND_CPU in the config") -> Refusal:
    reason = driver_problem() or "it needs its CUDA build and a driver to suit"
    return Refusal("LOAD_FAILED", f"{framework} cannot use the GPU: {reason}; fix that, or {alternative}")
