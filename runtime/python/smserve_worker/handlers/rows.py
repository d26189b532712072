"""Reads and writes rows as CSV and libsvm. Every line is a row or an error, so predictions always line up with rows."""

from __future__ import annotations

import csv
import io
from typing import Any, Iterable

import numpy as np

from smserve_worker.errors import Refusal

#: A sparse matrix is as wide as its largest index, so one index could otherwise ask for gigabytes.
MAX_COLUMNS = 2**26


def text_of(body: str | bytes | bytearray) -> str:
    try:
        return body if isinstance(body, str) else body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal("REQUEST_MALFORMED", f"the body must be UTF-8 ({error})") from None


def read_fields(text: str, delimiter: str = ",") -> list[list[str]]:
    """Splits CSV into rows of one length. Between rows of one column, a blank line may be a missing value."""
    # A field may be a whole document, and the server has already bounded the body.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    try:
        rows = list(csv.reader(io.StringIO(text.strip("\r\n "), newline=""), delimiter=delimiter, strict=True))
    except csv.Error as error:
        raise Refusal("INPUT_DATA", f"the body is not CSV ({error}); close each quote, and double one inside") from None
    if not rows:
        raise Refusal("INPUT_DATA", "the body is empty; send at least one row")
    if len(rows[0]) > 1:
        # Python's own writer leaves a blank line after each row on Windows.
        rows = [row for row in rows if len(row) > 1 or "".join(row).strip()]
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            problem = f"has {len(row)} fields, and row 1 has {len(rows[0])}" if row else "is blank"
            raise Refusal("INPUT_SHAPE", f"row {number} {problem}; give every row the same columns")
    return rows


def guess_delimiter(text: str) -> str:
    """A semicolon or a tab comes before a comma, since spreadsheets use those where the comma is the decimal mark."""
    first = text.strip("\r\n ").partition("\n")[0]
    return next((each for each in "\t;,| " if each in first), ",")


def is_number(field: str) -> bool:
    try:
        float(field.strip() or "nan")
    except ValueError:
        return False
    return True


def to_numbers(rows: list[list[str]], dtype: Any = np.float32) -> Any:
    """An empty field is a missing value."""
    try:
        return np.array([[float(field.strip() or "nan") for field in row] for row in rows], dtype)
    except ValueError:
        places = ((row, column, field) for row, each in enumerate(rows, 1) for column, field in enumerate(each, 1))
        row, column, field = next(place for place in places if not is_number(place[2]))
    fix = "send no header" if row == 1 and not any(map(is_number, rows[0])) else "leave a missing value empty"
    raise Refusal(
        "INPUT_DATA",
        f"row {row}, column {column} is {field[:40]!r}, which is not a number; "
        + ("write a decimal point" if is_number(field.replace(",", ".")) else fix),
    )


def read_libsvm(text: str) -> Any:
    """Returns a sparse matrix. Indices are taken as they are written, and a label or a comment is skipped."""
    indices: list[int] = []
    values: list[float] = []
    ends = [0]
    for number, line in enumerate(text.strip().splitlines(), 1):
        tokens = line.partition("#")[0].split()
        try:
            if not tokens:
                raise ValueError("it is blank")
            if ":" not in tokens[0]:
                float(tokens.pop(0))
            pairs = [token.split(":") for token in tokens if not token.startswith("qid:")]
            row = {int(index): float(value) for index, value in pairs}
            if len(row) < len(pairs) or not all(0 <= index < MAX_COLUMNS for index in row):
                raise ValueError(f"each index must appear once, and be from 0 to {MAX_COLUMNS - 1}")
        except ValueError as error:
            raise Refusal(
                "INPUT_DATA",
                f"row {number} is not libsvm ({str(error)[:120]}); write INDEX:VALUE pairs, or set Content-Type",
            ) from None
        indices += sorted(row)
        values += [row[index] for index in sorted(row)]
        ends.append(len(indices))
    return sparse_matrix(values, indices, ends, max(indices, default=0) + 1)


def sparse_matrix(values: Any, indices: Any, ends: list[int], width: int) -> Any:
    from scipy.sparse import csr_matrix

    if len(ends) == 1:
        raise Refusal("INPUT_DATA", "the body is empty; send at least one row")
    return csr_matrix((np.array(values, np.float32), np.array(indices, np.int64), ends), shape=(len(ends) - 1, width))


def write_csv(rows: Iterable[Any]) -> str:
    """Writes a line for each row, or for each value of a flat sequence."""
    written = io.StringIO()
    lines = (row if isinstance(row, (list, tuple, np.ndarray)) else [row] for row in rows)
    # str() keeps the short digits of a float32, which the writer's own repr() would widen or wrap in its type's name.
    csv.writer(written, lineterminator="\n").writerows([str(value) for value in line] for line in lines)
    return written.getvalue()
