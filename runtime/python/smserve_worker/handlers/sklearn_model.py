"""The default hooks of AWS's scikit-learn container, and a ``model_fn`` for a lone estimator, which that one lacks."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers import rows
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.npy import read_npy
from smserve_worker.handlers.tabular import TabularModel

#: A semicolon or a tab may be part of a text, so it counts as the delimiter only in a first row of numbers alone.
_SPREADSHEET_NUMBERS = re.compile(r"\s*[-+.,\deE]*\d(?:[;\t][-+.,\deE]*)+(?:[\r\n]|$)")


def decode(body: Any, content_type: str | None, dtype: Any = np.float32, is_literal: bool = False) -> Any:
    """Numbers become ``dtype``. A body with text in it gives an array of objects, or of dicts for JSON records.

    AWS's container flattens a single column and converts a JSON string of digits. ``is_literal`` does neither.
    """
    media_type = media_types(content_type or JSON)[0]
    if media_type == NPY:
        return read_npy(body)
    if media_type == CSV:
        text = rows.text_of(body)
        delimiter = rows.guess_delimiter(text) if _SPREADSHEET_NUMBERS.match(text) else ","
        fields = rows.read_fields(text, delimiter)
        is_numeric = [all(map(rows.is_number, column)) for column in zip(*fields)]
        if all(is_numeric) or delimiter != ",":
            numbers = rows.to_numbers(fields, dtype)
            return numbers if is_literal and len(numbers) > 1 else numbers.squeeze()
        mixed = [
            [float(field.strip() or "nan") if numeric else field for field, numeric in zip(row, is_numeric)]
            for row in fields
        ]
        return np.array(mixed, object).squeeze()
    if media_type != JSON:
        raise Refusal(
            "MEDIA_TYPE_UNSUPPORTED", f"the body is {media_type!r}; send {JSON}, {CSV} or {NPY}, or define input_fn"
        )
    try:
        array = np.array(json.loads(rows.text_of(body)), object)
    except (ValueError, RecursionError) as error:
        raise Refusal("REQUEST_MALFORMED", f"the body is not JSON ({error}); correct it, or set Content-Type") from None
    if (
        not array.size
        or any(isinstance(each, list) for each in array.flat)
        or (not array.ndim and isinstance(array.item(), dict))
    ):
        raise Refusal("INPUT_SHAPE", "the body must be a list of rows, all of one length; for more, define input_fn")
    if is_literal and any(isinstance(each, str) for each in array.flat):
        return array
    try:
        return array.astype(dtype)
    except (ValueError, TypeError):
        return array


def load_estimator(path: str) -> Any:
    """Up to 0.20, scikit-learn had a joblib of its own. Neither copy reads the arrays that the other wrote."""
    import joblib
    import sklearn

    if sklearn.__version__.startswith(("0.19.", "0.20.")):
        with contextlib.suppress(Exception):
            return importlib.import_module("sklearn.externals.joblib").load(path)
    return joblib.load(path)


class SklearnModel(TabularModel):
    def model_fn(self, model_dir: str) -> Any:
        if not self._spec["file"]:
            raise Refusal(
                "HANDLER_INVALID", "the script has no model_fn, and the archive no estimator; add one of them"
            )
        model = load_estimator(self._spec["file"])
        if "predict_fn" not in self._own and "transform_fn" not in self._own and not hasattr(model, "predict"):
            raise Refusal(
                "HANDLER_INVALID",
                f"{os.path.basename(self._spec['file'])} holds a {type(model).__name__}, which has no predict method; "
                "define predict_fn in a script",
            )
        return model

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        array = decode(body, content_type, is_literal="script" not in self._spec["handler"])
        if "predict_fn" not in self._own:
            return array
        if array.dtype.hasobject:
            raise Refusal("INPUT_DATA", "the body must be rows of numbers, with no header; for more, define input_fn")
        # Only the shared script of AWS's multi-model container gets a single row as a matrix.
        is_shared = self._is_multi_model and os.path.isabs(self._spec["handler"]["script"])
        return array.reshape(1, -1) if is_shared and array.ndim < 2 else array

    def predict_fn(self, data: Any, model: Any) -> Any:
        # A script in the archive may be meant for the PyTorch container, whose default calls a model that allows it.
        predict = model if self._is_script_in_archive and callable(model) else getattr(model, "predict", model)
        if "input_fn" in self._own:
            return predict(data)
        data, columns = np.atleast_1d(data), getattr(model, "feature_names_in_", None)
        if isinstance(data.flat[0], dict):
            return predict(_frame_of(data.tolist(), columns))
        count = getattr(model, "n_features_in_", None)
        if data.ndim == 1 and (count or not isinstance(data[0], str)):
            # Versions before 0.24 do not record the count, and a few estimators take a flat array.
            if count is None:
                try:
                    return predict(data)
                except ValueError:
                    pass
            data = data.reshape((-1, 1) if count == 1 else (1, -1))
        if columns is None:
            return predict(data)
        return predict(_frame_of(data.reshape(-1, 1) if len(columns) == 1 else np.atleast_2d(data), columns))

    def _blames_caller(self, hook: str, error: Exception) -> bool:
        # With none of the user's code in between, these come from a step that was given numbers in place of text.
        is_about_types = not self._own and isinstance(error, (AttributeError, TypeError))
        return (hook == "predict_fn" and is_about_types) or super()._blames_caller(hook, error)


def _frame_of(data: Any, columns: Any) -> Any:
    """An estimator that was fitted on named columns may select them by name, which an array does not allow."""
    try:
        import pandas
    except ImportError:
        return data
    if isinstance(data, list):
        missing = [name for name in ([] if columns is None else columns) if any(name not in row for row in data)]
        if missing:
            raise Refusal("INPUT_MISSING", f"a record lacks {missing}; give each column, with null for a missing value")
        return data if columns is None else pandas.DataFrame(data, columns=columns).fillna(np.nan)
    if data.shape[1] != len(columns):
        raise Refusal(
            "INPUT_SHAPE", f"the model takes the {len(columns)} columns {list(columns)[:20]}, got {data.shape[1]}"
        )
    return pandas.DataFrame(data, columns=columns).infer_objects()
