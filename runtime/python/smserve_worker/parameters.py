"""Request and response parameters. A number that JavaScript would alter is sent as ``{"digits": text}``."""

from __future__ import annotations

import json
import math
from typing import Any

from smserve_worker.channel import Message
from smserve_worker.errors import TritonModelException

_MAX_SAFE_INTEGER = 2**53 - 1


def parameters_to_wire(parameters: Any) -> Message:
    if not parameters:
        return {}
    if not isinstance(parameters, dict):
        raise TritonModelException(f"parameters must be a dict, got {type(parameters).__name__}")
    for key, value in parameters.items():
        is_valid = isinstance(value, (bool, int, str)) or (isinstance(value, float) and math.isfinite(value))
        if not isinstance(key, str) or not is_valid:
            raise TritonModelException(f"parameter {key!r} needs a str key and a bool, number or str, got {value!r}")
    return {key: {"digits": json.dumps(value)} if _needs_text(value) else value for key, value in parameters.items()}


def parameters_from_wire(wire: Message) -> dict[str, Any]:
    return {key: json.loads(value["digits"]) if isinstance(value, dict) else value for key, value in wire.items()}


def _needs_text(value: object) -> bool:
    return value.is_integer() if isinstance(value, float) else isinstance(value, int) and abs(value) > _MAX_SAFE_INTEGER
