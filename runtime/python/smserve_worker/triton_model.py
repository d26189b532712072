"""Loads and runs a ``model.py`` that was written for Triton's Python backend."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import types
from typing import Any

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonModelException
from smserve_worker.inference import InferenceResponse, request_from_wire, response_to_wire


class TritonModel:
    def __init__(self, spec: Message) -> None:
        current.model_directory = spec["versionDirectory"]
        self.config: Message = spec["config"]
        self._model = _import_model_class(spec)()
        if hasattr(self._model, "initialize"):
            self._model.initialize(
                {
                    "model_config": json.dumps(self.config),
                    "model_name": self.config["name"],
                    "model_version": str(spec["version"]),
                    "model_repository": spec["modelDirectory"],
                    "model_instance_name": spec["instanceName"],
                    "model_instance_kind": spec["device"]["kind"],
                    "model_instance_device_id": str(spec["device"]["index"]),
                }
            )

    def execute(self, parts: list[Message]) -> list[Message]:
        responses = self._model.execute([request_from_wire(part) for part in parts])
        if not isinstance(responses, list) or len(responses) != len(parts):
            got = f"{len(responses)} for {len(parts)}" if isinstance(responses, list) else type(responses).__name__
            raise TritonModelException(f"execute() must return a list with one response for each request, got {got}")
        for response in responses:
            if not isinstance(response, InferenceResponse):
                got = type(response).__name__
                raise TritonModelException(f"execute() must return pb_utils.InferenceResponse objects, got {got}")
        return [response_to_wire(response) for response in responses]

    def unload(self) -> None:
        if hasattr(self._model, "finalize"):
            self._model.finalize()


def _import_model_class(spec: Message) -> Any:
    """As in Triton, the file is ``<version>.model`` and both of its folders are on the path, so any import works."""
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
