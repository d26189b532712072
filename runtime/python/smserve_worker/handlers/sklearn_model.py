"""The default hooks of AWS's scikit-learn container, and a ``model_fn`` for a lone estimator, which that one lacks."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers import sklearn_bodies
from smserve_worker.handlers.csv_numbers import to_numbers
from smserve_worker.handlers.csv_table import Table
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.joining import Joiner, row_joiner
from smserve_worker.handlers.npy import read_npy
from smserve_worker.handlers.sklearn_rows import keeps_rows_apart
from smserve_worker.handlers.tabular import TabularModel


def load_estimator(path: str) -> Any:
    """Up to 0.20, scikit-learn had a joblib of its own. Neither copy reads the arrays that the other wrote."""
    import joblib
    import sklearn

    if sklearn.__version__.startswith(("0.19.", "0.20.")):
        with contextlib.suppress(Exception):
            return importlib.import_module("sklearn.externals.joblib").load(path)
    return joblib.load(path)


class SklearnModel(TabularModel):
    #: The CSV of the request in progress, in which a field that the estimator refuses can be found.
    _table: Table | None = None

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
        array = self._decode(body, content_type)
        if "predict_fn" not in self._own:
            return array
        if array.dtype.hasobject:
            raise Refusal("INPUT_DATA", "the body must be rows of numbers, with no header; for more, define input_fn")
        # Only the shared script of AWS's multi-model container gets a single row as a matrix.
        is_shared = self._is_multi_model and os.path.isabs(self._spec["handler"]["script"])
        return array.reshape(1, -1) if is_shared and array.ndim < 2 else array

    def predict_fn(self, data: Any, model: Any) -> Any:
        table, self._table = self._table, None
        try:
            return self._predict(data, model)
        except ValueError as error:
            located = table and sklearn_bodies.locate_text(table, error)
            if located:
                raise Refusal("MODEL_REJECTED_INPUT", located) from None
            raise

    def _make_joiner(self) -> Joiner | None:
        if not keeps_rows_apart(self._model):
            return None
        return row_joiner(self._rows_of, lambda rows: self._predict(rows, self._model))

    def _rows_of(self, body: Any, content_type: str | None) -> Any:
        array, self._table = self._decode(body, content_type), None
        is_one_row = array.ndim == 1 and len(array) == getattr(self._model, "n_features_in_", None)
        return array.reshape(1, -1) if is_one_row else array

    def _decode(self, body: Any, content_type: str | None) -> Any:
        media_type, is_literal = media_types(content_type or JSON)[0], "script" not in self._spec["handler"]
        if media_type == NPY:
            return read_npy(body)
        if media_type == JSON:
            return sklearn_bodies.read_json(body, is_literal)
        if media_type != CSV:
            raise Refusal(
                "MEDIA_TYPE_UNSUPPORTED", f"the body is {media_type!r}; send {JSON}, {CSV} or {NPY}, or define input_fn"
            )
        table = sklearn_bodies.read_csv(body, self._model)
        if "predict_fn" in self._own:
            return to_numbers(table).squeeze()
        array, self._table = sklearn_bodies.to_array(table, self._model), table
        # A flat array is taken for one row, so an estimator gets a column as a matrix. Only texts must be flat.
        takes_matrix = hasattr(self._model, "n_features_in_") or (
            not array.dtype.hasobject and (is_literal or hasattr(self._model, "fit"))
        )
        return array if takes_matrix and len(array) > 1 else array.squeeze()

    def _predict(self, data: Any, model: Any) -> Any:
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
