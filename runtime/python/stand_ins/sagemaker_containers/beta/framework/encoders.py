"""Converts arrays from and to JSON, CSV and ``.npy``."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from smserve_worker.handlers import rows, tabular
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.npy import read_npy

from .errors import UnsupportedFormatError


def encode(array_like: Any, content_type: str) -> Any:
    return tabular.encode(array_like, content_type)[0]


def array_to_json(array_like: Any) -> Any:
    return encode(array_like, JSON)


def array_to_csv(array_like: Any) -> Any:
    return encode(array_like, CSV)


def array_to_npy(array_like: Any) -> Any:
    return encode(array_like, NPY)


def json_to_numpy(string_like: Any, dtype: Any = None) -> Any:
    return np.array(json.loads(string_like), dtype)


def csv_to_numpy(string_like: Any, dtype: Any = None) -> Any:
    """With no ``dtype``, the fields become numbers if they all are, and otherwise stay text."""
    fields = np.array(rows.read_fields(rows.text_of(string_like))).squeeze()
    try:
        return fields.astype(dtype)
    except ValueError:
        if dtype is not None:
            raise
        return fields


def npy_to_numpy(npy_array: bytes) -> Any:
    return read_npy(npy_array)


def decode(obj: Any, content_type: str) -> Any:
    readers: dict[str, Any] = {JSON: json_to_numpy, CSV: csv_to_numpy, NPY: npy_to_numpy}
    if media_types(content_type)[0] not in readers:
        raise UnsupportedFormatError(content_type)
    return readers[media_types(content_type)[0]](obj)
