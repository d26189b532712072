"""What the script modes of AWS's scikit-learn and XGBoost containers share: responses and the default output."""

from __future__ import annotations

import io
import os
from typing import Any

import numpy as np

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers.exchange import CSV, JSON, NPY, Request, negotiate, to_part
from smserve_worker.handlers.hooks import HookModel, names_media_type
from smserve_worker.handlers.rows import write_csv
from smserve_worker.handlers.torch_results import to_json


def encode(prediction: Any, accept: str) -> tuple[str | bytes, str]:
    media_type = negotiate(accept, (JSON, CSV, NPY), ", or define output_fn")
    if hasattr(prediction, "toarray"):
        prediction = prediction.toarray()
    elif hasattr(prediction, "to_numpy"):
        prediction = prediction.to_numpy()
    if media_type == JSON:
        return to_json(prediction), JSON
    array = np.atleast_1d(prediction)
    if media_type == CSV:
        return write_csv(array), CSV
    written = io.BytesIO()
    # Labels that came from pandas are objects, which a client could load only by unpickling.
    np.save(written, np.array(array.tolist()) if array.dtype.hasobject else array)
    return written.getvalue(), NPY


class TabularModel(HookModel):
    def output_fn(self, prediction: Any, accept: str) -> Any:
        try:
            return encode(prediction, accept)
        except Refusal as refusal:
            # A script in the archive may be meant for the PyTorch container, whose callers expect that one's code.
            if refusal.code == "ACCEPT_UNSUPPORTED" and self._is_script_in_archive:
                raise Refusal("MEDIA_TYPE_UNSUPPORTED", str(refusal)) from None
            raise

    @property
    def _is_script_in_archive(self) -> bool:
        return not os.path.isabs(self._spec["handler"].get("script", "/"))

    def _content_type_of(self, request: Request) -> str | None:
        return request.headers.get("content-type") or JSON

    def _raw_body(self, body: bytes) -> bytes | bytearray:
        return body

    def _response_from(self, result: Any, accept: str) -> Message:
        # This is Flask's response, or the stand-in for that of sagemaker_containers.
        if not hasattr(result, "get_data"):
            return super()._response_from(result, accept)
        headers = {str(name).lower(): str(value) for name, value in result.headers.items()}
        return to_part(result.get_data(), {**headers, ":status": int(result.status_code)})

    def _blames_caller(self, hook: str, error: Exception) -> bool:
        if hook == "output_fn":
            return names_media_type(error)
        # Estimators raise ValueError for rows that do not fit, and pandas raises KeyError for a missing column.
        is_about_data = isinstance(error, (ValueError, LookupError)) and type(error).__name__ != "NotFittedError"
        return hook == "input_fn" or is_about_data or names_media_type(error)
