"""Converts a body into a TensorFlow Serving request, as AWS's container does when there is no script."""

from __future__ import annotations

import json
import re
from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers import csv_numbers
from smserve_worker.handlers.csv_table import Table, fit_end, read_table
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.npy import read_npy
from smserve_worker.handlers.rows import text_of
from smserve_worker.handlers.tfs_tensors import malformed

_JSON_TYPES = (JSON, "application/jsonlines", "application/jsons")
_SPACE = re.compile(r"\s*")


def read_rest_body(body: bytes) -> dict[str, Any]:
    values = _json_values(body)
    if len(values) != 1 or not isinstance(values[0], dict):
        raise malformed('a request must be one JSON object, such as {"instances": [...]}')
    return values[0]


def read_invocation(body: bytes, content_type: str | None, takes_text: bool, width: int | None) -> dict[str, Any]:
    """``takes_text`` says whether the default signature takes CSV fields as strings, and ``width`` how many."""
    media_type = media_types(content_type or JSON)[0]
    if media_type == CSV:
        return {"instances": _csv_rows(_text_of(body), takes_text, width)}
    if media_type == NPY:
        return {"instances": read_npy(body)}
    if media_type not in _JSON_TYPES:
        raise Refusal(
            "MEDIA_TYPE_UNSUPPORTED",
            f"Unsupported Media Type: {media_type!r}; send JSON, JSON Lines, CSV or .npy, or add a code/inference.py",
        )
    values = _json_values(body)
    if len(values) > 1:
        return {"instances": values}
    only = values[0]
    if isinstance(only, dict) and {"instances", "inputs", "examples"} & set(only):
        return only
    is_rows = isinstance(only, list) and bool(only) and isinstance(only[0], (list, dict))
    return {"instances": only if is_rows else [only]}


def _text_of(body: bytes) -> str:
    text = text_of(body)
    if not text.strip():
        raise malformed('the body is empty; send a request such as {"instances": [...]}')
    return text


def _json_values(body: bytes) -> list[Any]:
    """Parses one JSON value, or several, as in JSON Lines. Only lists and objects may share a line."""
    text, decoder, values = _text_of(body).rstrip(), json.JSONDecoder(), []
    position = len(text) - len(text.lstrip())
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
            gap = _SPACE.match(text, end)
            position = gap.end() if gap else end
            is_joined = position < len(text) and not {"\r", "\n"} & set(text[end:position])
            # A date, 007 or 1 000 would otherwise become several instances.
            if is_joined and not (text[end - 1] in "]}" and text[position] in "[{"):
                raise json.JSONDecodeError("Extra data", text, position)
        except (ValueError, RecursionError) as error:
            raise malformed(f"the body is not JSON: {error}; send one JSON value, or one on each line") from None
        values.append(value)
    return values


def _csv_rows(text: str, takes_text: bool, width: int | None) -> list[Any]:
    if takes_text:
        table = read_table(text, lambda line: csv_numbers.delimiter_among_text(line, width) if width else ",")
        rows: list[list[Any]] = fit_end(table, width).rows
    else:
        table = read_table(text)
        # Where the width does not settle it, the empty field gets an error of its own below.
        if len(table.rows[0]) - 1 == width:
            table = fit_end(table, width)
        rows = [[_number(table, index, column) for column in range(len(row))] for index, row in enumerate(table.rows)]
    return [row[0] if len(row) == 1 else row for row in rows]


def _number(table: Table, index: int, column: int) -> Any:
    """Keeps integers and booleans as they are, since a signature may take those."""
    field = table.rows[index][column]
    word = field.strip().lower()
    if word in csv_numbers.BOOLEANS:
        return csv_numbers.BOOLEANS[word]
    if word and csv_numbers.is_number(word):
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    if word:
        fix = csv_numbers.fix_for(table, index, column, "write nan for a missing value")
    else:
        fix = "write nan for a missing value, and no delimiter at the end of a row"
    raise Refusal("INPUT_DATA", f"line {table.numbers[index]} of the CSV has {field[:40]!r}, not a number; {fix}")
