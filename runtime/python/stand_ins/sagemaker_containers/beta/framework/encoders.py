"""Converts arrays from and to JSON, CSV and ``.npy``."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
from smserve_worker.errors import Refusal
from smserve_worker.handlers import csv_numbers, rows, tabular
from smserve_worker.handlers.csv_table import check_end, read_table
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
    table = read_table(rows.text_of(string_like), csv_numbers.delimiter_among_text, keeps_spaces=True)
    fields = np.array(table.rows)
    if dtype is not None and np.dtype(dtype).kind not in "fiu":
        return fields.squeeze().astype(dtype)
    # Beside text, an empty last field is ordinary, and the script decides what it means.
    if dtype is not None or all(map(csv_numbers.is_number, fields.flat)):
        check_end(table)
    if dtype is None and not csv_numbers.has_decimal_commas(table):
        csv_numbers.check_no_failed_formula(table)
        if not all(field.strip() and csv_numbers.is_number(field) for field in fields.flat):
            return fields.squeeze()
    try:
        numbers = csv_numbers.to_numbers(table, np.float64)
    except Refusal as refusal:
        # A script may catch this, as it can in AWS's container.
        raise ValueError(refusal) from None
    # Integers are read from the text, since a float holds only 53 bits of one.
    return (numbers if np.dtype(dtype).kind == "f" else fields).squeeze().astype(dtype)


def npy_to_numpy(npy_array: bytes) -> Any:
    return read_npy(npy_array)


def decode(obj: Any, content_type: str) -> Any:
    readers: dict[str, Any] = {JSON: json_to_numpy, CSV: csv_to_numpy, NPY: npy_to_numpy}
    if media_types(content_type)[0] not in readers:
        raise UnsupportedFormatError(content_type)
    return readers[media_types(content_type)[0]](obj)
