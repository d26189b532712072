"""Splits CSV into rows of one length. Every container's reader starts here, so all take the same forms."""

from __future__ import annotations

import csv
import re
from typing import Callable, NamedTuple

from smserve_worker.errors import Refusal
from smserve_worker.handlers.rows import lines_of, no_rows

#: Excel takes the delimiter from such a first line.
_DECLARATION = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED_OR_PADDING = re.compile(r'"[^"]*"|(?<=[,;])\t+')


class Table(NamedTuple):
    rows: list[list[str]]
    #: The number of each row as a spreadsheet shows it, which counts blank lines too.
    numbers: list[int]
    delimiter: str
    #: Whether every row ends in a delimiter, which is either one too many or a column of missing values.
    has_open_end: bool


def first_delimiter(line: str, choices: str = "\t;,") -> str:
    """A tab or a semicolon comes before a comma, since spreadsheets use those where the comma is the decimal mark."""
    bare = _QUOTED_OR_PADDING.sub("", line.strip("\r\n "))
    return next((each for each in choices if each in bare), ",")


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def read_table(
    text: str,
    choose_delimiter: Callable[[str], str] = first_delimiter,
    *,
    has_header: bool = False,
    keeps_spaces: bool = False,
    keeps_empty_rows: bool = False,
    skips_comments: bool = False,
) -> Table:
    """``choose_delimiter`` gets the first row's line. ``keeps_empty_rows`` takes ``,,`` for missing values."""
    # A field may be a whole document, and the server has already bounded the body.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = lines_of(text)
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    skipped = int(bool(declared))
    # numpy.savetxt writes a header as such lines. The space sets them apart from a spreadsheet's errors.
    while skips_comments and skipped < len(lines) and lines[skipped].startswith("# "):
        skipped += 1
    lines = lines[skipped:]
    first = next((line for line in lines if not line.isspace()), "")
    delimiter = declared[1] if declared else choose_delimiter(first)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=not keeps_spaces and delimiter != " ")

    rows: list[list[str]] = []
    numbers: list[int] = []
    blanks: list[int] = []
    number, has_open_end = skipped, True
    try:
        for row in reader:
            number, line = number + 1, lines[reader.line_num - 1]
            if line.isspace() and (len(row) < 2 or delimiter == " "):
                blanks.append(number)
            else:
                rows.append(row)
                numbers.append(number)
                has_open_end = has_open_end and len(row) > 1 and line.rstrip("\r\n ").endswith(delimiter)
    except csv.Error as error:
        raise Refusal(
            "INPUT_DATA", f"row {number + 1} is not CSV ({error}); close each quote, and double one inside"
        ) from None
    if not rows:
        raise no_rows()

    table = Table(rows, numbers, delimiter, has_open_end)
    _check_lengths(table)
    if len(rows[0]) > 1:
        _check_empty_rows(table, keeps_empty_rows)
        return table
    # In a single column a blank line may be a missing value, and skipping it would shift the rows after it.
    for blank in blanks:
        if (numbers[0] if has_header else 0) < blank < numbers[-1]:
            raise Refusal("INPUT_SHAPE", f'row {blank} is blank; remove it, or write "" for a missing value')
    return table


def fit_end(table: Table, width: int | None) -> Table:
    """The model's ``width`` tells whether a delimiter at the end of every row is a missing value or one too many."""
    if table.has_open_end and len(table.rows[0]) - 1 == width:
        return table._replace(rows=[row[:-1] for row in table.rows], has_open_end=False)
    if len(table.rows[0]) != width:
        check_end(table)
    return table


def check_end(table: Table) -> None:
    if table.has_open_end:
        raise Refusal(
            "INPUT_SHAPE",
            f"row {table.numbers[0]} ends in {table.delimiter!r}, as every row does, which would add a column; "
            'remove the delimiter at the end, or write "" after it for a missing value',
        )


def _check_lengths(table: Table) -> None:
    width = len(table.rows[0])
    for number, row in zip(table.numbers, table.rows):
        if len(row) != width:
            raise Refusal(
                "INPUT_SHAPE",
                f"row {number} has {len(row)} fields, and row {table.numbers[0]} has {width}; "
                f"give every row the same columns, and quote a field that has {table.delimiter!r} in it",
            )


def _check_empty_rows(table: Table, keeps_empty_rows: bool) -> None:
    """A spreadsheet saves such rows wherever cells were once used, most often below the last row of data."""
    empty = [number for number, row in zip(table.numbers, table.rows) if not "".join(row).strip()]
    if keeps_empty_rows and empty:
        last_filled = max(set(table.numbers) - set(empty), default=table.numbers[-1])
        empty = [number for number in empty if number > last_filled]
    if empty:
        raise Refusal(
            "INPUT_DATA",
            f"row {empty[0]} has only delimiters; remove it, or fill in a field, with nan for a missing number",
        )
