"""Reads the request bodies of AWS's XGBoost container."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers.csv_numbers import to_numbers
from smserve_worker.handlers.csv_table import first_delimiter, read_table
from smserve_worker.handlers.exchange import CSV, media_types
from smserve_worker.handlers.libsvm import read_libsvm
from smserve_worker.handlers.recordio import RECORDIO, read_records
from smserve_worker.handlers.rows import text_of

LIBSVM = "text/libsvm"

#: The commonest body, for which the general reader would take longer than the booster.
_PLAIN_ROW = re.compile(r"(?:-?\d{1,30}(?:\.\d{1,30})?(?:e[-+]\d\d)?(?:,(?=[-\d])|\n?\Z))+", re.ASCII)


def read_csv(body: Any) -> Any:
    """An empty last column is left to the booster, which knows its width and refuses one column too many."""
    if isinstance(body, str) and _PLAIN_ROW.fullmatch(body):
        return np.array([list(map(float, body.split(",")))], np.float32)
    return to_numbers(read_table(text_of(body), lambda line: first_delimiter(line, "\t;,| "), keeps_empty_rows=True))


def decode(body: Any, content_type: str | None) -> Any:
    """Returns a dense matrix, in which NaN is a missing value, or a sparse one, in which an absent entry is."""
    media_type = media_types(content_type or LIBSVM)[0]
    if media_type in (CSV, "csv"):
        return read_csv(body)
    if media_type in (LIBSVM, "text/x-libsvm", "libsvm"):
        return read_libsvm(text_of(body))
    if media_type == RECORDIO:
        return read_records(body)
    raise Refusal("MEDIA_TYPE_UNSUPPORTED", f"the body is {media_type!r}; send {CSV}, {LIBSVM} or {RECORDIO}")
