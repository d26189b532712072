"""Loads and runs a ``model.py`` that was written for Triton's Python backend."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import types
from typing import TYPE_CHECKING, Any

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonModelException
from smserve_worker.failures import report
from smserve_worker.model import Model
from smserve_worker.model_config import ModelConfig
from smserve_worker.requests import RELEASE_RESCHEDULE, InferenceRequest, request_from_wire
from smserve_worker.responses import response_to_wire

if TYPE_CHECKING:
    from smserve_worker.coroutines import Coroutines


class TritonModel(Model):
    config: Message

    def __init__(self, spec: Message) -> None:
        current.model_directory = spec["versionDirectory"]
        current.code_directories = (spec["modelDirectory"],)
        model_class = _import_model_class(spec)
        self.config = _completed_config(model_class, spec["config"])
        self.checks_readiness = hasattr(model_class, "is_ready")
        self._is_decoupled = bool(self.config.get("model_transaction_policy", {}).get("decoupled"))
        self._coroutines: Coroutines | None = None
        self._model = model_class()
        self._call_if_defined(
            "initialize",
            {
                "model_config": json.dumps(self.config),
                "model_name": self.config["name"],
                "model_version": str(spec["version"]),
                "model_repository": spec["modelDirectory"],
                "model_instance_name": spec["instanceName"],
                "model_instance_kind": spec["device"]["kind"],
                "model_instance_device_id": str(spec["device"]["index"]),
            },
        )

    def execute(self, parts: list[Message]) -> list[Message]:
        requests = [request_from_wire(part, self._is_decoupled) for part in parts]
        # The model gets a copy of the list, because some models empty the list that they are given.
        responses = self._model.execute(list(requests))
        if isinstance(responses, types.CoroutineType):
            if self._is_decoupled:
                self._event_loop().start(responses, lambda error: _fail_later(parts, error))
                return [{"tensors": [], "deferred": True} for _ in requests]
            responses = self._event_loop().finish(responses)

        if self._is_decoupled and responses is not None:
            raise TritonModelException("execute() of a decoupled model must return None, and use response senders")
        if responses is None:
            responses = [None] * len(requests)
        if not isinstance(responses, list) or len(responses) != len(requests):
            got = f"{len(responses)} for {len(requests)}" if isinstance(responses, list) else type(responses).__name__
            raise TritonModelException(f"execute() must return a list with one response for each request, got {got}")
        return list(map(self._outcome, requests, responses))

    def is_ready(self) -> bool:
        return bool(self._call_if_defined("is_ready"))

    def unload(self) -> None:
        self._call_if_defined("finalize")

    def _outcome(self, request: InferenceRequest, response: Any) -> Message:
        reschedule = request._release_flags == RELEASE_RESCHEDULE
        if reschedule and not self.config.get("sequence_batching", {}).get("iterative_sequence"):
            raise TritonModelException("rescheduling a request needs sequence_batching { iterative_sequence: true }")
        if reschedule and response is not None:
            raise TritonModelException("execute() must return None for a request that it reschedules")
        if response is not None:
            return response_to_wire(response)
        if not (reschedule or self._is_decoupled or request._sender_was_taken):
            raise TritonModelException("execute() returned None for a request that it did not respond to with a sender")
        return {"tensors": [], "deferred": True, "reschedule": reschedule}

    def _call_if_defined(self, name: str, *arguments: Any) -> Any:
        result = getattr(self._model, name)(*arguments) if hasattr(self._model, name) else None
        return self._event_loop().finish(result) if isinstance(result, types.CoroutineType) else result

    def _event_loop(self) -> Coroutines:
        from smserve_worker.coroutines import Coroutines

        self._coroutines = self._coroutines or Coroutines(overlap=self._is_decoupled)
        return self._coroutines


def _fail_later(parts: list[Message], error: BaseException) -> None:
    failure = report(error)
    for part in parts:
        result = {"tensors": [], "error": failure}
        current.channel.send({"kind": "delivery", "key": part["key"], "final": True, "parts": [result]})


def _completed_config(model_class: Any, config: Message) -> Message:
    if not hasattr(model_class, "auto_complete_config"):
        return config
    completed = model_class.auto_complete_config(ModelConfig(json.dumps(config)))
    if not isinstance(completed, ModelConfig):
        got = type(completed).__name__
        raise TritonModelException(f"auto_complete_config() must return the config that it was given, got {got}")
    return completed.as_dict()


def _import_model_class(spec: Message) -> Any:
    """Imports the file as Triton does: as ``<version>.model``, with the version and model folders on ``sys.path``."""
    sys.path.extend([spec["versionDirectory"], spec["modelDirectory"]])
    package = types.ModuleType(str(spec["version"]))
    package.__path__ = [spec["versionDirectory"]]
    sys.modules[package.__name__] = package

    file_name = os.path.basename(spec["file"])
    module_spec = importlib.util.spec_from_file_location(f"{package.__name__}.{file_name.split('.')[0]}", spec["file"])
    if module_spec is None or module_spec.loader is None:
        raise TritonModelException(f"{file_name} is not a Python file; its name must end in .py")
    module = importlib.util.module_from_spec(module_spec)
    sys.modules[module_spec.name] = module
    module_spec.loader.exec_module(module)

    model_class = getattr(module, "TritonPythonModel", None)
    if not hasattr(model_class, "execute"):
        raise TritonModelException(f"{file_name} must define a class TritonPythonModel with execute(self, requests)")
    return model_class
