"""Converts a body into a TensorFlow Serving request, as AWS's container does when there is no script."""

from __future__ import annotations

import csv
import io
import json
import re
from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types
from smserve_worker.handlers.npy import read_npy
from smserve_worker.handlers.tfs_tensors import malformed

_JSON_TYPES = (JSON, "application/jsonlines", "application/jsons")
_SPACE = re.compile(r"\s*")


def read_rest_body(body: bytes) -> dict[str, Any]:
    values = _json_values(body)
    if len(values) != 1 or not isinstance(values[0], dict):
        raise malformed('a request must be one JSON object, such as {"instances": [...]}')
    return values[0]


def read_invocation(body: bytes, content_type: str | None, takes_text: bool) -> dict[str, Any]:
    """``takes_text`` says whether the default signature takes CSV fields as strings rather than numbers."""
    media_type = media_types(content_type or JSON)[0]
    if media_type == CSV:
        return {"instances": _csv_rows(body, takes_text)}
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
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise malformed(f"the body must be UTF-8 ({error})") from None
    if not text.strip():
        raise malformed('the body is empty; send a request such as {"instances": [...]}')
    return text


def _json_values(body: bytes) -> list[Any]:
    """Parses one JSON value, or several that are separated by white space, as in JSON Lines."""
    text, decoder, values, position = _text_of(body).strip(), json.JSONDecoder(), [], 0
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise malformed(f"the body is not JSON: {error}") from None
        values.append(value)
        gap = _SPACE.match(text, end)
        position = gap.end() if gap else end
    return values


def _csv_rows(body: bytes, takes_text: bool) -> list[Any]:
    try:
        records = list(csv.reader(io.StringIO(_text_of(body), newline=""), skipinitialspace=True))
    except csv.Error as error:
        raise malformed(f"the body is not CSV: {error}") from None
    rows = [
        [field if takes_text else _number(field, line) for field in record]
        for line, record in enumerate(records, start=1)
        if any(field.strip() for field in record)
    ]
    return [row[0] if len(row) == 1 else row for row in rows]


def _number(field: str, line: int) -> Any:
    word = field.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    try:
        return int(word) if word.lstrip("+-").isdigit() else float(word)
    except ValueError:
        raise Refusal(
            "INPUT_DATA",
            f"line {line} of the CSV has {field[:40]!r}; send only numbers, between commas, with no header",
        ) from None
