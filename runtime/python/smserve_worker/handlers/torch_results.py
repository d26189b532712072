"""Turns what a PyTorch handler returned or raised into a response."""

from __future__ import annotations

import io
import json
import sys
from typing import Any

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers.exchange import JSON, error_response, to_part
from smserve_worker.handlers.torch_context import RequestProcessor


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def to_json(value: Any, indent: int | None = None) -> str:
    def plain(inner: Any) -> Any:
        if not hasattr(inner, "tolist"):
            raise Refusal("OUTPUT_INVALID", f"a {type(inner).__name__} cannot be written as JSON; return plain values")
        return inner.tolist()

    return json.dumps(value, indent=indent, default=plain)


def response_from_result(result: Any, processor: RequestProcessor, content_type: str | None = None) -> Message:
    if isinstance(result, (str, bytes, bytearray)):
        body, implied = result, "text/plain; charset=utf-8" if isinstance(result, str) else None
    elif is_tensor(result):
        saved = io.BytesIO()
        sys.modules["torch"].save(result, saved)
        body, implied = saved.getvalue(), None
    else:
        body, implied = to_json(result, indent=2), JSON
    headers = processor.response_head(content_type)
    headers["content-type"] = headers["content-type"] or implied
    return to_part(body, headers)


def chooses_status(error: Exception) -> bool:
    return any(kind.__name__ in ("BaseInferenceToolkitError", "PredictionException") for kind in type(error).__mro__)


def failure_with_status(error: Exception) -> Message:
    """Turns the two exceptions with which a handler chooses a status into a response, and re-raises any other."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    details = vars(error)
    if "BaseInferenceToolkitError" in kinds:
        return error_response(int(details["status_code"]), details["message"])
    if "PredictionException" in kinds:
        return error_response(int(details["error_code"]), details["message"])
    raise error
