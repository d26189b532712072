"""Loads boosters in any of their forms, and predicts with one or with several."""

from __future__ import annotations

import inspect
import json
import pickle
import re
import warnings
from typing import Any

import numpy as np
import xgboost

from smserve_worker.errors import Refusal

_VOTING_OBJECTIVES = ("multi:softmax", "binary:hinge")


def load_booster(path: str) -> Any:
    """Goes by the file's bytes, because XGBoost itself would go by its name."""
    with open(path, "rb") as file:
        content = file.read()
    if content.startswith((b"\x80", b"ccopy_reg", b"\x78")) and b"xgboost.core" in content[:256]:
        return pickle.loads(content)
    if content.startswith((b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda", b"\x1f\x8b")):
        import joblib

        return joblib.load(path)
    return xgboost.Booster(model_file=bytearray(content[3:] if content.startswith(b"\xef\xbb\xbf{") else content))


def parameters_of(booster: Any) -> tuple[str, int, int]:
    """Returns the objective, the number of features and the number of classes."""
    if hasattr(booster, "save_config"):
        learner = json.loads(booster.save_config())["learner"]
        counts = learner["learner_model_param"]
        return learner["objective"]["name"], int(counts["num_feature"]), int(counts["num_class"])
    # Versions before 1.0 tell these only through the header of the binary form.
    header = bytes(booster.save_raw()[:256])
    name = re.match(rb"[a-z]+:[a-z-]+", header[144:])
    return (
        name[0].decode() if name else "",
        int.from_bytes(header[4:8], "little"),
        int.from_bytes(header[8:12], "little"),
    )


class Boosters:
    def __init__(self, boosters: list[Any]) -> None:
        self._boosters = boosters
        self.objective, self.feature_count, self.class_count = parameters_of(boosters[0])
        self._limits = [_tree_limit_of(booster) for booster in boosters]

    def predict(self, matrix: Any, validate_features: bool = False) -> Any:
        """It has a booster's signature, so that a script's ``predict_fn`` can call it as one."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = [
                booster.predict(matrix, validate_features=False, **limit)
                for booster, limit in zip(self._boosters, self._limits)
            ]
        if len(results) == 1:
            return results[0]
        if self.objective not in _VOTING_OBJECTIVES:
            return np.mean(results, axis=0)
        votes = np.array(results, int).T
        return np.array([np.bincount(row).argmax() for row in votes], np.float32)

    def to_dmatrix(self, matrix: Any) -> Any:
        """Columns that the request leaves out at its end are missing values, as in AWS's container."""
        rows, columns = matrix.shape
        if columns > self.feature_count:
            raise Refusal(
                "INPUT_SHAPE",
                f"the model takes {self.feature_count} features, counted from 0, and the request has {columns}; "
                "send no label or id column, and no delimiter at the end of a row",
            )
        if not isinstance(matrix, np.ndarray):
            matrix.resize(rows, self.feature_count)
        elif columns < self.feature_count:
            matrix = np.hstack([matrix, np.full((rows, self.feature_count - columns), np.nan, np.float32)])
        return xgboost.DMatrix(matrix)


def _tree_limit_of(booster: Any) -> dict[str, int]:
    """Early stopping records this limit. Later versions have dropped it, and use every tree."""
    if "ntree_limit" not in inspect.signature(booster.predict).parameters:
        return {}
    # A limit that leaves no tree out would still double the time of a prediction.
    rounds = booster.num_boosted_rounds() if hasattr(booster, "num_boosted_rounds") else None
    limit = int(getattr(booster, "best_ntree_limit", 0) or 0)
    return {} if limit == rounds == int(getattr(booster, "best_iteration", 0) or 0) + 1 else {"ntree_limit": limit}
