"""Runs the requests of a batch as one call of the library, where none of the user's code could tell."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, Hashable, NamedTuple, Sequence

import numpy as np

from smserve_worker.channel import Message


class Joiner(NamedTuple):
    #: Reads a body and its content type. It returns the data with a kind that it can be joined with, or else None.
    read: Callable[[Any, str | None], tuple[Hashable, Any] | None]
    #: Returns a prediction for each of the data, which are of one kind.
    predict: Callable[[list[Any]], Sequence[Any]]
    #: The limits of a batch, as ``Grouping`` in ``backends/backend.ts`` describes them.
    grouping: Message


def predict_together(joiner: Joiner, parts: list[Message], body_of: Callable[[Message], Any]) -> dict[int, Any]:
    """Returns predictions by their requests' keys. A request that has none then runs alone, and meets its error."""
    kinds: dict[Hashable, dict[int, Any]] = {}
    for part in parts:
        try:
            read = joiner.read(*body_of(part))
        except Exception:
            continue
        if read:
            kinds.setdefault(read[0], {})[part["key"]] = read[1]
    predictions: dict[int, Any] = {}
    for members in kinds.values():
        with contextlib.suppress(Exception):
            predictions.update(zip(members, joiner.predict(list(members.values()))))
    return predictions


def row_joiner(read_rows: Callable[[Any, str | None], Any], predict: Callable[[Any], Any]) -> Joiner:
    """Joins matrices of numbers. ``read_rows`` may return anything else for a request that must run alone."""

    def read(body: Any, content_type: str | None) -> tuple[Hashable, Any] | None:
        rows = read_rows(body, content_type)
        is_matrix = isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.size > 0 and rows.dtype.kind in "biuf"
        return ((rows.dtype, rows.shape[1]), rows) if is_matrix else None

    def predict_all(matrices: list[Any]) -> list[Any]:
        predicted, ends = predict(np.concatenate(matrices)), list(itertools.accumulate(map(len, matrices)))
        return [predicted[start:end] for start, end in zip([0, *ends], ends)] if len(predicted) == ends[-1] else []

    return Joiner(read, predict_all, {"maxBytes": 2**16, "maxMs": 100})
