"""The outputs that ``SAGEMAKER_INFERENCE_OUTPUT`` selects, and their four encodings."""

from __future__ import annotations

import json
import math
from typing import Any

from smserve_worker.errors import Refusal
from smserve_worker.handlers.exchange import CSV, JSON, negotiate
from smserve_worker.handlers.recordio import RECORDIO, write_records
from smserve_worker.logger import Logger

JSON_LINES = "application/jsonlines"

_CLASSIFIERS = ("binary:logistic", "binary:logitraw", "binary:hinge", "multi:softmax", "multi:softprob")


class SelectedOutputs:
    def __init__(self, keys: list[str], objective: str, class_count: int) -> None:
        if objective not in _CLASSIFIERS and objective.startswith(("binary:", "multi:")):
            raise Refusal("SETTING_INVALID", f"SAGEMAKER_INFERENCE_OUTPUT does not support {objective}; remove it")
        self._keys, self._objective = keys, objective
        self._labels = list(range(class_count if objective.startswith("multi:") else 2))
        offered = list(self._all_outputs([0.0] if objective == "multi:softprob" else 0.0))
        if any(key not in offered for key in keys):
            Logger.log_warn(f"SAGEMAKER_INFERENCE_OUTPUT has keys that are NaN for {objective}, which offers {offered}")

    def encode(self, predictions: list[Any], accept: str, ends_with_newline: bool) -> tuple[str | bytes, str]:
        media_type = negotiate(accept, (CSV, JSON, JSON_LINES, RECORDIO))
        rows = [self._select(self._all_outputs(prediction)) for prediction in predictions]
        if media_type == JSON:
            return json.dumps({"predictions": rows}), JSON
        if media_type == JSON_LINES:
            return "".join(f"{json.dumps(row)}\n" for row in rows), JSON_LINES
        if media_type == RECORDIO:
            return write_records(rows), RECORDIO
        fields = (
            [f'"{row[key]}"' if isinstance(row[key], list) else str(row[key]) for key in self._keys] for row in rows
        )
        return "\n".join(map(",".join, fields)) + "\n" * ends_with_newline, CSV

    def _select(self, outputs: dict[str, Any]) -> dict[str, Any]:
        selected = {key: value for key, value in outputs.items() if key in self._keys}
        return {**selected, **{key: math.nan for key in self._keys if key not in outputs}}

    def _all_outputs(self, prediction: Any) -> dict[str, Any]:
        """As in AWS's container, the raw scores of a model that gives probabilities are those, and not its margins."""
        objective = self._objective
        if objective not in _CLASSIFIERS:
            return {"predicted_score": prediction}
        if objective == "multi:softprob":
            scores, score = prediction, max(prediction)
            label = prediction.index(score)
        else:
            scores, score = [1.0 - prediction, prediction], prediction
            threshold = {"binary:logistic": 0.5, "binary:logitraw": 0.0}.get(objective)
            label = prediction if threshold is None else int(prediction > threshold)
        has_probabilities = objective in ("binary:logistic", "multi:softprob")
        return {
            "predicted_label": label,
            "labels": self._labels,
            **({"probability": score, "probabilities": scores} if has_probabilities else {}),
            "raw_score": score,
            "raw_scores": scores,
        }
