"""Reads the CSV of AWS's Hugging Face container, whose header names the pipeline's inputs."""

from __future__ import annotations

from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers.csv_table import read_table, split_line

_KNOWN = {"inputs", "question", "context"}


def read_inputs(text: str) -> dict[str, Any]:
    header, *records = read_table(text, _delimiter_of, has_header=True, keeps_spaces=True).rows
    names = [name.strip() for name in header]
    lowered = [name.lower() for name in names]
    if not records or not _KNOWN & set(lowered):
        raise Refusal("INPUT_DATA", "CSV needs a header with the column inputs, or question and context, and then rows")
    if "inputs" in lowered:
        return {"inputs": [record[lowered.index("inputs")] for record in records]}
    keys = [low if low in _KNOWN else name for name, low in zip(names, lowered)]
    # A delimiter at the end of each line leaves a column with neither a name nor a value.
    return {"inputs": [{key: field for key, field in zip(keys, record) if key or field} for record in records]}


def _delimiter_of(header: str) -> str:
    fitting = (each for each in ",;\t" if _KNOWN & {name.strip().lower() for name in split_line(header, each)})
    return max(fitting, key=lambda each: len(split_line(header, each)), default=",")
