"""A toolkit script with rotary embeddings, for whose outer product torch would compile a kernel."""

from __future__ import annotations

import json
import os
from typing import Any

import torch


class Rotary(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.rand(1, 32, 1))

    def forward(self, positions: Any) -> Any:
        return torch.bmm(self.frequencies, positions[:, None, :]).cos()


def model_fn(model_dir: str) -> Any:
    model = Rotary()
    model.load_state_dict(torch.load(os.path.join(model_dir, "model.pth")))
    return model


def output_fn(prediction: Any, accept: str) -> str:
    return json.dumps({"device": prediction.device.type, "values": prediction.tolist()})
