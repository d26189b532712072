"""The ``model.py`` that runs the ``model.onnx`` beside it, for a Triton that has no ONNX backend."""

from __future__ import annotations

import json
import os
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as pb_utils

MODEL = os.path.join(os.path.dirname(__file__), "model.onnx")
TYPES = {"tensor(float)": "TYPE_FP32", "tensor(int64)": "TYPE_INT64", "tensor(uint8)": "TYPE_UINT8"}


class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config: Any) -> Any:
        given = config.as_dict()
        if given.get("input"):
            return config
        session = onnxruntime.InferenceSession(MODEL)
        for add, values in ((config.add_input, session.get_inputs()), (config.add_output, session.get_outputs())):
            for value in values:
                dims = [size if isinstance(size, int) else -1 for size in value.shape]
                dims = dims[1:] if given.get("max_batch_size") else dims
                add({"name": value.name, "data_type": TYPES[value.type], "dims": dims})
        return config

    def initialize(self, args: dict[str, str]) -> None:
        threads = json.loads(args["model_config"])["parameters"].get("intra_op_thread_count", {})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(threads.get("string_value", 0))
        self._session = onnxruntime.InferenceSession(MODEL, options)
        self._outputs = [value.name for value in self._session.get_outputs()]

    def execute(self, requests: list[Any]) -> list[Any]:
        given = [{tensor.name(): tensor.as_numpy() for tensor in request.inputs()} for request in requests]
        feeds = {name: np.concatenate([each[name] for each in given]) for name in given[0]}
        ends = np.cumsum([len(next(iter(each.values()))) for each in given])[:-1]
        pieces = [np.split(output, ends) for output in self._session.run(None, feeds)]
        return [pb_utils.InferenceResponse(list(map(pb_utils.Tensor, self._outputs, own))) for own in zip(*pieces)]
