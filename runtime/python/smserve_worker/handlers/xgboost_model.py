"""AWS's XGBoost container, which has one set of defaults with a script and another without."""

from __future__ import annotations

import json
from typing import Any

import xgboost

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers import xgboost_bodies
from smserve_worker.handlers.chunks import ChunkSender
from smserve_worker.handlers.exchange import CSV, JSON, Request, make_response, negotiate
from smserve_worker.handlers.joining import Joiner, row_joiner
from smserve_worker.handlers.rows import write_csv
from smserve_worker.handlers.script import path_of
from smserve_worker.handlers.tabular import TabularModel
from smserve_worker.handlers.xgboost_boosters import Boosters, load_booster
from smserve_worker.handlers.xgboost_outputs import SelectedOutputs


def XgboostModel(spec: Message) -> TabularModel:
    return _ScriptMode(spec) if "script" in spec["handler"] else _AlgorithmMode(spec)


def _load_boosters(spec: Message) -> list[Any]:
    boosters = [load_booster(path_of(spec, file)) for file in spec["handler"].get("modelFiles", [])]
    if not boosters:
        raise Refusal("HANDLER_INVALID", "the script has no model_fn, and the archive no booster; add one of them")
    for booster in boosters:
        booster.set_param("nthread", spec["threads"])
    return boosters


class _ScriptMode(TabularModel):
    def model_fn(self, model_dir: str) -> Any:
        boosters = _load_boosters(self._spec)
        return boosters[0] if len(boosters) == 1 else Boosters(boosters)

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        return xgboost.DMatrix(xgboost_bodies.decode(body, content_type))

    def predict_fn(self, data: Any, model: Any) -> Any:
        # A request has no feature names, which a booster would otherwise compare with those of its training data.
        is_xgboost = type(model).__module__.startswith("xgboost.")
        return model.predict(data, validate_features=False) if is_xgboost else getattr(model, "predict", model)(data)

    def _make_joiner(self) -> Joiner | None:
        if type(self._model) not in (xgboost.Booster, Boosters) or "predict" in vars(self._model):
            return None
        return row_joiner(xgboost_bodies.decode, lambda rows: self.predict_fn(xgboost.DMatrix(rows), self._model))


class _AlgorithmMode(TabularModel):
    def model_fn(self, model_dir: str) -> Any:
        boosters, keys = Boosters(_load_boosters(self._spec)), self._spec["handler"].get("xgboostOutputs")
        self._selected = SelectedOutputs(keys, boosters.objective, boosters.class_count) if keys else None
        return boosters

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        return self._model.to_dmatrix(xgboost_bodies.decode(body, content_type))

    def predict_fn(self, data: Any, model: Any) -> Any:
        return model.predict(data).tolist()

    def output_fn(self, prediction: Any, accept: str) -> Any:
        is_batch = "xgboostLinePerRow" in self._spec["handler"]
        if self._selected:
            return self._selected.encode(prediction, accept, is_batch)
        # The containers for XGBoost 1.0 and earlier answer with one line whatever is asked for, and callers rely on it.
        is_early = xgboost.__version__.startswith(("0.", "1.0.")) and not self._is_multi_model
        advice = ", or set SAGEMAKER_INFERENCE_OUTPUT for JSON Lines and RecordIO"
        media_type = CSV if is_early else negotiate({"csv": CSV, "json": JSON}.get(accept, accept), (CSV, JSON), advice)
        if is_batch and (media_type == CSV or not self._is_multi_model):
            return "".join(f"{row}\n" for row in prediction), media_type
        if media_type == CSV:
            return ",".join(map(str, prediction)) if is_early or self._is_multi_model else write_csv(prediction), CSV
        scores = prediction if self._is_multi_model else {"predictions": [{"score": row} for row in prediction]}
        return json.dumps(scores), JSON

    def _make_joiner(self) -> Joiner | None:
        boosters = self._model
        return row_joiner(xgboost_bodies.decode, lambda rows: self.predict_fn(boosters.to_dmatrix(rows), boosters))

    def _default_accept(self) -> str:
        return str(self._spec["handler"].get("givenAccept", JSON if self._is_multi_model else CSV))

    def _content_type_of(self, request: Request) -> str | None:
        return request.headers.get("content-type")

    def _respond(self, sender: ChunkSender, prediction: Any = None) -> Message:
        return super()._respond(sender, prediction) if sender.request.body else make_response(b"", None, 204)
