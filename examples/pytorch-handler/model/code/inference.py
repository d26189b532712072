"""Names what a photo shows, with ResNet-18. Nothing here knows of workers or threads."""

from __future__ import annotations

import io
import os
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.models import ResNet18_Weights, resnet18

# Only its class names and its preprocessing are used. The weights are the archive's.
IMAGENET = ResNet18_Weights.IMAGENET1K_V1
PREPARE = IMAGENET.transforms()


def model_fn(model_dir: str) -> Any:
    model = resnet18()
    model.load_state_dict(load_file(os.path.join(model_dir, "model.safetensors")))
    return model


def input_fn(body: bytearray, content_type: str) -> Any:
    return PREPARE(Image.open(io.BytesIO(body)).convert("RGB")).unsqueeze(0)


def output_fn(logits: Any, accept: str) -> tuple[list[dict[str, Any]], str]:
    scores, classes = torch.topk(logits[0].softmax(0), 3)
    names = [IMAGENET.meta["categories"][index] for index in classes]
    return [{"label": name, "score": score} for name, score in zip(names, scores.tolist())], "application/json"
