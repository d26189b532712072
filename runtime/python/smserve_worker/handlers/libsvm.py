"""Reads libsvm: a line for each row, with an optional label and then INDEX:VALUE pairs."""

from __future__ import annotations

from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers.rows import MAX_COLUMNS, SPREADSHEET_ERROR, lines_of, sparse_matrix


def read_libsvm(text: str) -> Any:
    """Returns a sparse matrix. Indices are taken as they are written, and a label or a comment is skipped."""
    indices: list[int] = []
    values: list[float] = []
    ends = [0]
    for number, line in enumerate(lines_of(text.rstrip()), 1):
        # scikit-learn's writer puts its comments before the first row.
        if len(ends) == 1 and (line.strip() in ("", "#") or line.startswith("# ")):
            continue
        try:
            row = _entries_in(line)
        except ValueError as error:
            raise Refusal(
                "INPUT_DATA",
                f"row {number} is not libsvm ({str(error)[:120]}); "
                "write INDEX:VALUE pairs and leave out a missing value, or set Content-Type",
            ) from None
        indices += sorted(row)
        values += [row[index] for index in sorted(row)]
        ends.append(len(indices))
    return sparse_matrix(values, indices, ends, max(indices, default=0) + 1)


def _entries_in(line: str) -> dict[int, float]:
    content, mark, comment = line.partition("#")
    failed = SPREADSHEET_ERROR.match(mark + comment)
    if failed:
        raise ValueError(f"{failed[0]!r} is a spreadsheet's error")
    tokens = [token for token in content.split() if not token.startswith("qid:")]
    if not content.strip():
        raise ValueError("it has only a comment" if mark else "it is blank")
    if any("_" in token for token in tokens):
        raise ValueError("a number has an underscore")
    if tokens and ":" not in tokens[0]:
        float(tokens.pop(0))
    for token in tokens:
        if token.count(":") != 1:
            raise ValueError(f"{token!r} is not a pair")
    row = {int(index): float(value) for index, value in (token.split(":") for token in tokens)}
    if len(row) < len(tokens) or not all(0 <= index < MAX_COLUMNS for index in row):
        raise ValueError(f"each index must appear once, and be from 0 to {MAX_COLUMNS - 1}")
    return row
