"""Reads ``[reader, text]`` pairs from standard input, and prints what each reader makes of its text."""

from __future__ import annotations

import json
import sys
from types import SimpleNamespace
from typing import Any, Callable

import numpy as np
from sagemaker_containers.beta.framework import encoders
from smserve_worker.errors import Refusal
from smserve_worker.handlers import arrays, huggingface_table, libsvm, rows, sklearn_bodies, tfs_bodies, xgboost_bodies

CSV = "text/csv"


def for_estimator(**fitted: Any) -> Callable[[bytes], Any]:
    return lambda body: sklearn_bodies.to_array(sklearn_bodies.read_csv(body, SimpleNamespace(**fitted)))


def for_signature(content_type: str, takes_text: bool = False, width: int | None = None) -> Callable[[bytes], Any]:
    return lambda body: tfs_bodies.read_invocation(body, content_type, takes_text, width)["instances"]


READERS: dict[str, Callable[[bytes], Any]] = {
    "pytorch": lambda body: arrays.decode(bytearray(body), CSV),
    "xgboost": lambda body: xgboost_bodies.decode(body, CSV),
    "sklearn": for_estimator(),
    "sklearn of 2 columns": for_estimator(n_features_in_=2, feature_names_in_=["plan", "months"]),
    "tensorflow": for_signature(CSV),
    "tensorflow text": for_signature(CSV, True),
    "tensorflow of 2 texts": for_signature(CSV, True, 2),
    "json lines": for_signature("application/jsonlines"),
    "encoders": lambda body: encoders.csv_to_numpy(body, np.float32),
    "encoders with no dtype": lambda body: encoders.decode(body, CSV),
    "hugging face": lambda body: huggingface_table.read_inputs(rows.text_of(body))["inputs"],
    "libsvm": lambda body: libsvm.read_libsvm(rows.text_of(body)).toarray(),
}


def outcome(reader: str, text: str) -> Any:
    try:
        value = READERS[reader](text.encode())
    except Refusal as refusal:
        return f"{refusal.code}: {refusal}"
    except ValueError as error:
        return f"ValueError: {error}"
    return json.loads(json.dumps(value, default=lambda array: array.tolist()), parse_constant=lambda _name: None)


print(json.dumps([outcome(*case) for case in json.loads(sys.stdin.buffer.read())]))
