"""Converts arrays from and to JSON, CSV and ``.npy``, as the PyTorch inference toolkit's default functions do."""

from __future__ import annotations

import io
import json
import warnings
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers.csv_numbers import to_numbers
from smserve_worker.handlers.csv_table import check_end, read_table
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.npy import read_npy
from smserve_worker.handlers.rows import text_of
from smserve_worker.handlers.torch_results import is_tensor, to_json

_CHOICES = f"{JSON}, {CSV} or {NPY}"


def decode(body: str | bytearray, content_type: str | None) -> Any:
    media_type = media_types(content_type or JSON)[0]
    if media_type == NPY and not isinstance(body, str):
        return read_npy(body)
    if media_type not in (JSON, CSV):
        raise Refusal("MEDIA_TYPE_UNSUPPORTED", f"the body is {media_type!r}; send {_CHOICES}, or define input_fn")
    try:
        text = body if isinstance(body, str) else body.decode()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            array = np.array(json.loads(text)) if media_type == JSON else _read_csv(text)
        if array.dtype.kind not in "biuf" or not array.size:
            raise ValueError("it is empty, or holds something else")
    except (ValueError, RecursionError) as error:
        raise Refusal(
            "INPUT_DATA", f"the body must be rows of numbers, all of one length ({error}); for more, define input_fn"
        ) from None
    return array.astype(np.float32)


def _read_csv(text: str) -> Any:
    """A single row or a single column is flat, as in AWS's container."""
    try:
        table = read_table(text_of(text), skips_comments=True)
        check_end(table)
        return to_numbers(table).squeeze()
    except Refusal as refusal:
        raise ValueError(refusal) from None


def encode(prediction: Any, accept: str) -> tuple[str | bytes, str]:
    # AWS's container converts a tensor to a list first, so its clients expect 64-bit numbers.
    value = prediction.tolist() if is_tensor(prediction) else prediction
    for media_type in media_types(accept):
        if media_type in (JSON, "*/*"):
            return to_json(value), JSON
        if media_type in (CSV, NPY):
            written = io.BytesIO()
            if media_type == CSV:
                np.savetxt(written, np.atleast_1d(value), delimiter=",", fmt="%s", encoding="utf-8")
            else:
                np.save(written, value, allow_pickle=False)
            return written.getvalue(), media_type
    raise Refusal("MEDIA_TYPE_UNSUPPORTED", f"Accept is {accept!r}; ask for {_CHOICES}, or define output_fn")
