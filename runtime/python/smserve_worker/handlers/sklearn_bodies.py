"""Reads the request bodies of AWS's scikit-learn container."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers import csv_numbers
from smserve_worker.handlers.csv_table import Table, fit_end, read_table
from smserve_worker.handlers.rows import text_of


def read_csv(body: Any, model: Any) -> Table:
    """What the model recorded of its training data settles the delimiter, a header and an empty last column."""
    width = getattr(model, "n_features_in_", None)
    table = read_table(text_of(body), lambda line: csv_numbers.delimiter_among_text(line, width), keeps_spaces=True)
    # Versions before 0.24 may not record the width, but their estimators refuse a wrong one themselves.
    if width or not hasattr(model, "fit"):
        table = fit_end(table, width)
    table = _without_header(table, [str(name) for name in getattr(model, "feature_names_in_", ())])
    csv_numbers.check_no_failed_formula(table)
    return table


def to_array(table: Table, model: Any = None) -> Any:
    """Returns a matrix of float32 or, if a column has text in it, of objects."""
    # pandas reads TRUE and FALSE as booleans, so a model has them so. A lone column may be texts for a classifier.
    has_booleans = len(table.rows[0]) > 1
    if has_booleans and any(csv_numbers.is_boolean(field) for row in table.rows for field in row):
        has_booleans = not _knows_boolean_words(model)
    is_numeric = [
        all(csv_numbers.is_number(field) or (has_booleans and csv_numbers.is_boolean(field)) for field in column)
        for column in zip(*table.rows)
    ]
    if all(is_numeric) or csv_numbers.has_decimal_commas(table):
        return csv_numbers.to_numbers(table)
    mixed = [
        [csv_numbers.to_number(field) if numeric else field for field, numeric in zip(row, is_numeric)]
        for row in table.rows
    ]
    return np.array(mixed, object)


def locate_text(table: Table, error: Exception) -> str | None:
    """An estimator that wanted a number quotes the field. This adds its place and the fix."""
    message = str(error)
    if "could not convert string to float" not in message:
        return None
    for index, row in enumerate(table.rows):
        for column, field in enumerate(row):
            if message.endswith(f": {field!r}"):
                place = f"row {table.numbers[index]}, column {column + 1}"
                return f"{place}: {message[:200]}; {csv_numbers.fix_for(table, index, column)}"
    return None


def read_json(body: Any, is_literal: bool) -> Any:
    """Text or records give an array of objects. A string of digits is converted, as on AWS, unless ``is_literal``."""
    try:
        array = np.array(json.loads(text_of(body)), object)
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
        return array.astype(np.float32)
    except (ValueError, TypeError):
        return array


def _knows_boolean_words(part: Any) -> bool:
    """Whether an encoder in the estimator has such a word as a category, so that it was trained on the text."""
    if isinstance(part, (list, tuple)):
        return any(map(_knows_boolean_words, part))
    categories = (each for column in getattr(part, "categories_", ()) for each in column)
    if any(isinstance(each, str) and csv_numbers.is_boolean(each) for each in categories):
        return True
    inner = [getattr(part, name, None) for name in ("steps", "transformers_", "transformer_list", "best_estimator_")]
    return any(_knows_boolean_words(each) for each in inner if each is not None)


def _without_header(table: Table, names: list[str]) -> Table:
    """A first row of the model's own column names is a header, which may have them in any order."""
    header = [field.strip() for field in table.rows[0]]
    if len(table.rows) < 2 or sorted(header) != sorted(names) or any(map(csv_numbers.is_number, header)):
        return table
    order = [header.index(name) for name in names]
    return table._replace(rows=[[row[index] for index in order] for row in table.rows[1:]], numbers=table.numbers[1:])
