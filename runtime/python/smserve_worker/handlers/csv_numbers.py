"""Converts the fields of a CSV table to numbers, and says what is wrong with one that is not."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers.csv_table import Table, first_delimiter, split_line
from smserve_worker.handlers.rows import SPREADSHEET_ERROR

BOOLEANS = {"true": True, "false": False}

_SEPARATED_DIGITS = re.compile(r"[-+]?\d*(?:[.,_'\u2019\s]\d+)+(?:[eE][-+]?\d+)?")


def is_number(field: str) -> bool:
    """An empty field is a missing number. Python would also take ``1_000``, which may as well be a name."""
    try:
        float(field.strip() or "nan")
    except ValueError:
        return False
    return "_" not in field


def is_boolean(field: str) -> bool:
    return field.strip().lower() in BOOLEANS


def to_number(field: str) -> float:
    return float(BOOLEANS.get(field.strip().lower(), field.strip() or "nan"))


def to_numbers(table: Table, dtype: Any = np.float32) -> Any:
    """An empty field is NaN, and TRUE and FALSE are 1 and 0."""
    if not any("_" in "".join(row) for row in table.rows):
        try:
            return np.array([[float(field.strip() or "nan") for field in row] for row in table.rows], dtype)
        except ValueError:
            pass
    for index, row in enumerate(table.rows):
        for column, field in enumerate(row):
            if not is_number(field) and not is_boolean(field):
                raise Refusal("INPUT_DATA", not_a_number(table, index, column))
    return np.array([[to_number(field) for field in row] for row in table.rows], dtype)


def not_a_number(table: Table, index: int, column: int) -> str:
    field = table.rows[index][column]
    return f"row {table.numbers[index]}, column {column + 1} is {field[:40]!r}, which is not a number; " + fix_for(
        table, index, column
    )


def fix_for(table: Table, index: int, column: int, if_missing: str = "leave a missing value empty") -> str:
    field = table.rows[index][column].strip()
    if SPREADSHEET_ERROR.fullmatch(field):
        return f"correct the spreadsheet's formula, or {if_missing}"
    if field.endswith("%"):
        return "write it with no percent sign, on the scale that the model was trained with"
    if _SEPARATED_DIGITS.fullmatch(field):
        return "write a decimal point, and no thousands separator"
    is_header = index == 0 and not any(each.strip() and is_number(each) for each in table.rows[0])
    return "send no header" if is_header else f"write a plain number, or {if_missing}"


def delimiter_among_text(line: str, width: int | None = None) -> str:
    """A semicolon or a tab may be part of a text. It is a delimiter only between numbers, or if it gives ``width``."""
    delimiter = first_delimiter(line)
    if delimiter == ",":
        return delimiter
    fields = split_line(line, delimiter)
    if all(map(_is_meant_as_number, fields)):
        return delimiter
    return delimiter if len(fields) == width != len(split_line(line, ",")) else ","


def check_no_failed_formula(table: Table) -> None:
    """One such field would turn its whole column of numbers into text, and so change the answers of the other rows."""
    # A lone field with no number near it may be a text to classify.
    if len(table.rows[0]) == 1 and not any(is_number(row[0]) for row in table.rows):
        return
    for column, fields in enumerate(zip(*table.rows)):
        failed = [index for index, field in enumerate(fields) if SPREADSHEET_ERROR.fullmatch(field.strip())]
        if failed and len(failed) + sum(map(is_number, fields)) == len(fields):
            raise Refusal("INPUT_DATA", not_a_number(table, failed[0], column))


def has_decimal_commas(table: Table) -> bool:
    """Between semicolons or tabs, and with no text around it, a field such as ``1,5`` is a number and not a name."""
    fields = [field for row in table.rows for field in row]
    return table.delimiter != "," and all(map(_is_meant_as_number, fields)) and any("," in each for each in fields)


def _is_meant_as_number(field: str) -> bool:
    word = field.strip()
    is_misspelt = SPREADSHEET_ERROR.fullmatch(word) or _SEPARATED_DIGITS.fullmatch(word)
    return is_number(word) or is_boolean(word) or bool(is_misspelt)
