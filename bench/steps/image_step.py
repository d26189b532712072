"""The built-in image step, as a Python model for Triton."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from PIL import Image


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.respond(request.inputs()[0].as_numpy()) for request in requests]

    def respond(self, files: Any) -> Any:
        images = [Image.open(io.BytesIO(file)).convert("RGB").resize((224, 224), Image.BILINEAR) for file in files]
        pixels = np.stack(images).transpose(0, 3, 1, 2).astype(np.float32, order="C") / np.float32(255)
        return pb_utils.InferenceResponse([pb_utils.Tensor("x", pixels)])
