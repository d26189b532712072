"""Prices one home, with the spread of the forest's trees."""

from __future__ import annotations

import json
import os
from typing import Any

import joblib
import numpy as np

COLUMNS = ["area", "rooms", "age"]


def model_fn(model_dir: str) -> Any:
    return joblib.load(os.path.join(model_dir, "model.joblib"))


def input_fn(body: str, content_type: str) -> Any:
    home = json.loads(body)
    return np.array([[home[column] for column in COLUMNS]], float)


def predict_fn(home: Any, forest: Any) -> dict[str, float]:
    prices = [tree.predict(home)[0] for tree in forest.estimators_]
    return {"price": round(float(np.mean(prices))), "spread": round(float(np.std(prices)))}
