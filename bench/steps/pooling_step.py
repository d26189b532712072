"""The built-in pooling step, as a Python model for Triton."""

from __future__ import annotations

from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.respond({each.name(): each.as_numpy() for each in request.inputs()}) for request in requests]

    def respond(self, inputs: dict[str, Any]) -> Any:
        sums = (inputs["attention_mask"].astype(np.float32)[:, None] @ inputs["y"])[:, 0]
        embedding = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return pb_utils.InferenceResponse([pb_utils.Tensor("embedding", embedding)])
