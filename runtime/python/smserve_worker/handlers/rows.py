"""What the readers and writers of rows share. No reader drops or adds a row, so predictions line up with rows."""

from __future__ import annotations

import csv
import io
import re
from typing import Any, Iterable

import numpy as np

from smserve_worker.errors import Refusal

#: A sparse matrix is as wide as its largest index, so one index could otherwise ask for gigabytes.
MAX_COLUMNS = 2**26

#: What a spreadsheet saves for a failed formula, such as #N/A, #DIV/0! or the German #NV, or for a narrow column.
SPREADSHEET_ERROR = re.compile(r"#(?:N/[AD]|NV|ZAHL!|[¡¿]?[A-Z][A-Z/0_]+[!?]|##+)|Err:5\d\d")


def text_of(body: str | bytes | bytearray) -> str:
    try:
        text = body if isinstance(body, str) else body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal("REQUEST_MALFORMED", f"the body must be UTF-8 ({error})") from None
    # Some Windows programs end a file with Ctrl-Z.
    return text.rstrip("\x1a")


def lines_of(text: str) -> list[str]:
    """The lines with their ends, up to the last that is not blank. Unicode's own separators do not end a line."""
    if "\0" in text:
        raise Refusal("INPUT_DATA", "the body has NUL characters; send UTF-8, or name the charset in Content-Type")
    # Python's own writer doubles the carriage return on Windows.
    return io.StringIO(text.replace("\r\r\n", "\r\n").rstrip("\r\n "), newline="").readlines()


def no_rows() -> Refusal:
    return Refusal("INPUT_DATA", "the body is empty; send at least one row")


def sparse_matrix(values: Any, indices: Any, ends: list[int], width: int) -> Any:
    from scipy.sparse import csr_matrix

    if len(ends) == 1:
        raise no_rows()
    return csr_matrix((np.array(values, np.float32), np.array(indices, np.int64), ends), shape=(len(ends) - 1, width))


def write_csv(rows: Iterable[Any]) -> str:
    """Writes a line for each row, or for each value of a flat sequence."""
    written = io.StringIO()
    lines = (row if isinstance(row, (list, tuple, np.ndarray)) else [row] for row in rows)
    # str() keeps the short digits of a float32, which the writer's own repr() would widen or wrap in its type's name.
    csv.writer(written, lineterminator="\n").writerows([str(value) for value in line] for line in lines)
    return written.getvalue()
