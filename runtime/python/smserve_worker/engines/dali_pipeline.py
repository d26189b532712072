"""Runs a DALI pipeline, serialised or as Python source. Samples may be ragged, so this adapter builds the batch."""

from __future__ import annotations

import runpy
from typing import Any

import numpy as np
from nvidia import dali

from smserve_worker.channel import Message
from smserve_worker.cuda_health import driver_problem
from smserve_worker.engines import engine
from smserve_worker.engines.dali_operators import with_known_operators
from smserve_worker.errors import Refusal
from smserve_worker.failures import report
from smserve_worker.model import Model
from smserve_worker.tensors import Tensor, tensor_to_wire

#: DALI's batch size when max_batch_size is 0, in which case the config's dims include the batch dimension.
_DEFAULT_BATCH_SIZE = 256

#: A serialised device_id field of -99999, which means no device. DALI has no argument that removes a saved device, so
#: this is appended to the pipeline: in a protocol buffer, the last value of a field wins.
_NO_DEVICE = bytes.fromhex("40e1f2f9ffffffffffff01")


class DaliModel(Model):
    def __init__(self, spec: Message) -> None:
        config, device = spec["config"], spec["device"]
        engine.require_declared(config, "a DALI pipeline")
        if device["kind"] == "GPU" and driver_problem():
            raise engine.no_gpu(f"DALI {dali.__version__}")
        self._outputs = engine.declared_names(config, "output")
        self._split = engine.parameter(spec, "split_along_outer_axis").split(":")
        self._options = {
            "batch_size": config["max_batch_size"] or _DEFAULT_BATCH_SIZE,
            "num_threads": engine.count_parameter(spec, "num_threads", spec["threads"]),
            "device_id": device["index"] if device["kind"] == "GPU" else None,
            "prefetch_queue_depth": 1,
            "exec_async": False,
            "exec_pipelined": False,
        }
        try:
            self._serialized = _serialize(spec["file"], self._options["device_id"])
            self._pipeline = self._build()
        except RuntimeError as error:
            if device["kind"] == "GPU" or not any(word in str(error) for word in ("GPU", "CUDA")):
                raise
            raise Refusal(
                "CONFIG_UNSUPPORTED",
                "the pipeline has an operator with device='mixed' or 'gpu', and this model has no GPU; "
                f"use a GPU instance type, or device='cpu' throughout ({_reason(error)})",
            ) from None

    def execute(self, parts: list[Message]) -> list[Message]:
        try:
            return self._run(parts)
        except Exception as error:
            # A pipeline that has failed cannot run again.
            try:
                self._pipeline = self._build()
            except Exception:
                # The first failure is the cause, and tells the front process whether CUDA is still usable.
                raise error from None
            if len(parts) > 1:
                return [self.execute([part])[0] for part in parts]
            is_bad_input = isinstance(error, (RuntimeError, ValueError)) and "decod" in str(error).lower()
            cause = Refusal("MODEL_REJECTED_INPUT", _reason(error)) if is_bad_input else error
            return [{"tensors": [], "error": report(cause)}]

    def _build(self) -> Any:
        return dali.Pipeline.deserialize(self._serialized, **self._options)

    def _run(self, parts: list[Message]) -> list[Message]:
        requests = [{name: each.as_numpy() for name, each in engine.inputs_of(part).items()} for part in parts]
        for name in requests[0]:
            self._pipeline.feed_input(name, [row for request in requests for row in map(np.asarray, request[name])])
        results = [batch.as_cpu() for batch in self._pipeline.run()]
        if len(results) < len(self._outputs):
            raise Refusal(
                "OUTPUT_INVALID", f"the config declares {self._outputs}, but the pipeline gives {len(results)}"
            )

        responses, start = [], 0
        for part, request in zip(parts, requests):
            rows = range(start, start + len(next(iter(request.values()))))
            start = rows.stop
            tensors = [
                self._join(name, batch, rows) for name, batch in zip(self._outputs, results) if name in part["outputs"]
            ]
            responses.append({"tensors": [tensor_to_wire(tensor) for tensor in tensors]})
        return responses

    def _join(self, name: str, batch: Any, rows: range) -> Tensor:
        samples = [np.array(batch[row]) for row in rows]
        return Tensor(name, np.concatenate(samples) if name in self._split else np.stack(samples))


def _serialize(path: str, device_id: int | None) -> bytes:
    with open(path, "rb") as file:
        content = file.read()
    if not (path.endswith(".py") or b"autoserialize" in content):
        content = with_known_operators(content, lambda name: dali.backend.TryGetSchema(name) is not None)
        return content + _NO_DEVICE if device_id is None else content
    marked = {value for value in runpy.run_path(path).values() if getattr(value, "_is_autoserialize", False) is True}
    if len(marked) != 1:
        raise Refusal("LOAD_FAILED", f"exactly one pipeline must be marked @autoserialize, and {len(marked)} are")
    return bytes(marked.pop()(device_id=device_id).serialize())


def _reason(error: BaseException) -> str:
    """Returns DALI's error message without the C++ stack trace at its end."""
    return " ".join(str(error).split("Stacktrace")[0].split("C++ context")[0].split())
