"""Writes small tabular models into the given folder, with what each library itself predicts for the same rows."""

import json
import sys
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import treelite
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

out = Path(sys.argv[1])
rows = np.random.RandomState(0).randn(200, 4).astype(np.float32)
binary = (rows[:, 0] + rows[:, 1] > 0).astype(int)
classes = binary + (rows[:, 2] > 0.5)
asked = rows[:4]
expected = {"rows": asked}

for name, labels, parameters in [
    ("binary", binary, {"objective": "binary:logistic"}),
    ("other", binary, {"objective": "binary:logistic", "max_depth": 1}),
    ("softmax", classes, {"objective": "multi:softmax", "num_class": 3}),
]:
    booster = xgboost.train(parameters, xgboost.DMatrix(rows, labels), 4)
    booster.save_model(out / f"{name}.json")
    expected[name] = booster.predict(xgboost.DMatrix(asked))
    expected[f"{name}_shap"] = booster.predict(xgboost.DMatrix(asked), pred_contribs=True)

light = lightgbm.train({"objective": "multiclass", "num_class": 3, "verbose": -1}, lightgbm.Dataset(rows, classes), 4)
light.save_model(out / "lightgbm.txt")
expected["lightgbm"] = light.predict(asked)

forest = RandomForestClassifier(5, random_state=0).fit(rows, binary)
treelite.sklearn.import_model(forest).serialize(out / "forest.tl")
expected["treelite"] = forest.predict_proba(asked)

frame = pd.DataFrame({"plan": ["basic", "plus"] * 10, "months": range(20)})
encoder = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
joblib.dump(make_pipeline(encoder, LogisticRegression()).fit(frame, ["stays", "leaves"] * 10), out / "named.joblib")
joblib.dump(make_pipeline(CountVectorizer(), LogisticRegression()).fit(["good", "bad"], [1, 0]), out / "text.joblib")

(out / "expected.json").write_text(json.dumps({name: values.tolist() for name, values in expected.items()}))
