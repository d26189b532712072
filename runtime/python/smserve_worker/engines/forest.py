"""A forest in the layout of Triton's FIL backend, run on the CPU by XGBoost, LightGBM or Treelite."""

from __future__ import annotations

from typing import Any

import numpy as np

from smserve_worker.channel import Message
from smserve_worker.engines import engine
from smserve_worker.errors import Refusal
from smserve_worker.tensors import Tensor


class _Xgboost:
    def __init__(self, path: str, threads: int) -> None:
        from smserve_worker.handlers.xgboost_boosters import load_booster, parameters_of

        self._booster = load_booster(path)
        self._booster.set_param("nthread", threads)
        objective, self._feature_count, _ = parameters_of(self._booster)
        # This objective predicts only the class, and FIL computes the probabilities from the margins.
        self._needs_softmax = objective == "multi:softmax"

    def scores(self, rows: Any) -> Any:
        scores = self._predict(rows, output_margin=self._needs_softmax)
        if not self._needs_softmax:
            return scores
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def contributions(self, rows: Any) -> Any:
        return self._predict(rows, pred_contribs=True)

    def _predict(self, rows: Any, **options: bool) -> Any:
        import xgboost

        return self._booster.predict(
            xgboost.DMatrix(rows[:, : self._feature_count]), validate_features=False, **options
        )


class _Lightgbm:
    def __init__(self, path: str, threads: int) -> None:
        import lightgbm

        # LightGBM's own reader goes by byte offsets, which Windows line endings would shift.
        with open(path, encoding="utf-8-sig") as file:
            self._booster = lightgbm.Booster(model_str=file.read())
        self._options = {"num_threads": threads, "predict_disable_shape_check": True}

    def scores(self, rows: Any) -> Any:
        return self._booster.predict(rows, **self._options)

    def contributions(self, rows: Any) -> Any:
        return self._booster.predict(rows, pred_contrib=True, **self._options)


class _Treelite:
    def __init__(self, path: str, threads: int) -> None:
        import treelite

        self._model, self._threads = treelite.Model.deserialize(path), threads

    def scores(self, rows: Any) -> Any:
        import treelite

        return treelite.gtil.predict(
            self._model, np.ascontiguousarray(rows[:, : self._model.num_feature]), nthread=self._threads
        )

    def contributions(self, rows: Any) -> Any:
        raise Refusal("MODEL_UNSUPPORTED", "Treelite cannot compute treeshap_output; remove it from the config")


class ForestModel(engine.Engine):
    def __init__(self, spec: Message) -> None:
        config = spec["config"]
        library = {"lightgbm": _Lightgbm, "treelite_checkpoint": _Treelite}.get(
            engine.parameter(spec, "model_type"), _Xgboost
        )
        self._forest: Any = library(spec["file"], spec["threads"])
        self._is_classifier = engine.flag_parameter(spec, "output_class", engine.flag_parameter(spec, "is_classifier"))
        self._gives_probabilities = engine.flag_parameter(spec, "predict_proba")
        self._threshold = float(engine.parameter(spec, "threshold", "0.5"))
        # Without batching, the config's first dimension is the rows.
        self._dims = {output["name"]: output["dims"][config["max_batch_size"] == 0 :] for output in config["output"]}
        # A config that does not fit the model must fail the load, and not each request.
        width = config["input"][0]["dims"][-1]
        if width > 0:
            self.run({"input__0": Tensor("input__0", np.zeros((1, width), np.float32))}, list(self._dims))

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> list[Tensor]:
        rows = np.atleast_2d(inputs["input__0"].as_numpy())
        if np.isinf(rows).any():
            raise Refusal("INPUT_DATA", "input__0 has an infinite value; send NaN for a missing one")
        results = {"output__0": self._predict, "treeshap_output": self._forest.contributions}
        return [self._tensor(name, results[name](rows), len(rows)) for name in outputs]

    def _predict(self, rows: Any) -> Any:
        scores = np.asarray(self._forest.scores(rows)).reshape(len(rows), -1)
        if self._gives_probabilities:
            wanted = int(np.prod(self._dims["output__0"]))
            if scores.shape[1] == 1 and wanted == 2:
                return np.hstack([1 - scores, scores])
            return scores[:, 1] if scores.shape[1] == 2 and wanted == 1 else scores
        if not self._is_classifier:
            return scores
        return scores.argmax(axis=1) if scores.shape[1] > 2 else scores[:, -1] > self._threshold

    def _tensor(self, name: str, values: Any, count: int) -> Tensor:
        dims = self._dims[name]
        try:
            # FIL drops dimensions of 1, and its callers index the response accordingly.
            shape = [size for size in dims if size != 1]
            return Tensor(name, np.asarray(values, np.float32).reshape(count, *shape))
        except ValueError:
            raise Refusal(
                "CONFIG_INVALID",
                f"the model gives {np.size(values) // count} values a row for {name}, and the config says {dims}; "
                "correct dims, is_classifier or predict_proba",
            ) from None
