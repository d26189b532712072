"""A Triton Python model on torch. Its parameters say what it computes, and how much memory it holds."""

from __future__ import annotations

import json
import os
from typing import Any

import torch
import triton_python_backend_utils as pb_utils
from torch.utils.dlpack import from_dlpack, to_dlpack


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = {
            key: value["string_value"] for key, value in json.loads(args["model_config"])["parameters"].items()
        }
        self.task = getattr(self, parameters["task"])
        self.device = f"cuda:{args['model_instance_device_id']}" if args["model_instance_kind"] == "GPU" else "cpu"
        self.table = torch.arange(5.0, device=self.device) * 10
        self.weights = torch.ones(int(parameters["megabytes"]) * 2**20, dtype=torch.uint8, device=self.device)

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [from_dlpack(request.inputs()[0].to_dlpack()).to(self.device) for request in requests]
        outputs = [pb_utils.Tensor.from_dlpack("y", to_dlpack(self.task(x))) for x in inputs]
        return [pb_utils.InferenceResponse([y]) for y in outputs]

    def double(self, x: Any) -> Any:
        return x * 2

    def locate(self, x: Any) -> Any:
        return torch.full_like(x, x.get_device())

    def look_up(self, x: Any) -> Any:
        """On a GPU, an index out of range is a device-side assert. The process's id tells whether it was replaced."""
        return torch.cat([self.table[x.long()], torch.full_like(x, os.getpid())], dim=1)
