"""Reads the request bodies of AWS's XGBoost container."""

from __future__ import annotations

from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers import rows
from smserve_worker.handlers.exchange import CSV, media_types
from smserve_worker.handlers.recordio import RECORDIO, read_records

LIBSVM = "text/libsvm"


def read_csv(body: Any) -> Any:
    text = rows.text_of(body)
    return rows.to_numbers(rows.read_fields(text, rows.guess_delimiter(text)))


def decode(body: Any, content_type: str | None) -> Any:
    """Returns a dense matrix, in which NaN is a missing value, or a sparse one, in which an absent entry is."""
    media_type = media_types(content_type or LIBSVM)[0]
    if media_type in (CSV, "csv"):
        return read_csv(body)
    if media_type in (LIBSVM, "text/x-libsvm", "libsvm"):
        return rows.read_libsvm(rows.text_of(body))
    if media_type == RECORDIO:
        return read_records(body)
    raise Refusal("MEDIA_TYPE_UNSUPPORTED", f"the body is {media_type!r}; send {CSV}, {LIBSVM} or {RECORDIO}")
