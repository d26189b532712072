"""Turns an image of a digit into the 8 x 8 pixels that the model takes, and its answer into the digit."""

from __future__ import annotations

import json
from typing import Any, BinaryIO

import numpy as np
from PIL import Image


def input_handler(data: BinaryIO, context: Any) -> str:
    if not context.request_content_type.startswith("image/"):
        raise ValueError(f"send an image, not {context.request_content_type}")
    grey = Image.open(data).convert("L").resize((8, 8), Image.Resampling.BOX)
    return json.dumps({"instances": [(np.asarray(grey) / 255).tolist()]})


def output_handler(response: Any, context: Any) -> tuple[str, str]:
    if response.status_code != 200:
        raise ValueError(response.text)
    (probabilities,) = response.json()["predictions"]
    return json.dumps({"digit": int(np.argmax(probabilities)), "probabilities": probabilities}), "application/json"
