"""Converts request bodies to XGBoost's ``DMatrix``."""

from __future__ import annotations

import json
from typing import Any

import xgboost
from smserve_worker.handlers import xgboost_bodies
from smserve_worker.handlers.recordio import RECORDIO


def decode(obj: Any, content_type: str) -> Any:
    return xgboost.DMatrix(xgboost_bodies.decode(obj, content_type))


def csv_to_dmatrix(input: Any, dtype: Any = None) -> Any:
    """``dtype`` makes no difference, because a DMatrix holds float32."""
    return decode(input, "text/csv")


def libsvm_to_dmatrix(string_like: Any) -> Any:
    return decode(string_like, xgboost_bodies.LIBSVM)


def recordio_protobuf_to_dmatrix(string_like: Any) -> Any:
    return decode(string_like, RECORDIO)


def json_to_jsonlines(json_data: Any) -> bytes:
    """Writes a line for each entry of an object's only list."""
    (entries,) = (json_data if isinstance(json_data, dict) else json.loads(json_data)).values()
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()
