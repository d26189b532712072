"""Writes an archive for one of AWS's containers, with the versions of the environment that will serve it."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

import numpy as np

FOLDER = Path(sys.argv[2])
ROWS = np.random.default_rng(0).standard_normal((2000, 16))
LABELS = ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2] > 0
SCRIPT = 'import joblib\n\n\ndef model_fn(model_dir):\n    return joblib.load(f"{model_dir}/model.joblib")\n'


def booster() -> None:
    import xgboost

    trained = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(ROWS, LABELS), 200)
    trained.save_model(str(FOLDER / "xgboost-model"))


def forest() -> None:
    import joblib
    from sklearn.ensemble import RandomForestClassifier

    joblib.dump(RandomForestClassifier(50, random_state=0).fit(ROWS, LABELS.astype(int)), FOLDER / "model.joblib")
    (FOLDER / "code").mkdir()
    (FOLDER / "code/inference.py").write_text(SCRIPT)


def distilbert() -> None:
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json"):
        path = hf_hub_download("distilbert/distilbert-base-uncased-finetuned-sst-2-english", name)
        shutil.copyfile(path, FOLDER / name)


if __name__ == "__main__":
    {"xgboost": booster, "sklearn": forest, "huggingface": distilbert}[sys.argv[1]]()
