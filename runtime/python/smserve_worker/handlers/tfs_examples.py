"""TensorFlow Serving's ``classify`` and ``regress``, which feed a model serialised ``tf.Example`` records."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from smserve_worker.handlers.tfs_tensors import malformed, read_bytes, to_values


def read_examples(request: dict[str, Any]) -> Any:
    examples, shared = request.get("examples"), request.get("context", {})
    if not (isinstance(examples, list) and examples and all(isinstance(each, dict) for each in [shared, *examples])):
        raise malformed('classify and regress take {"examples": [{FEATURE: VALUE}, ...]}')
    return np.array([_serialized({**shared, **example}) for example in examples], object)


def write_results(method: str, outputs: dict[str, Any]) -> dict[str, Any]:
    if method == "regress":
        return {"results": to_values("outputs", outputs["outputs"].reshape(-1))}
    shape = next(iter(outputs.values())).shape
    classes = to_values("classes", outputs.get("classes", np.full(shape, b"", object)))
    scores = to_values("scores", outputs.get("scores", np.zeros(shape)))
    return {"results": [list(zip(*row)) for row in zip(classes, scores)]}


def _serialized(features: dict[str, Any]) -> Any:
    example = tf.train.Example()
    for name, value in features.items():
        values, feature = value if isinstance(value, list) else [value], example.features.feature[name]
        if all(isinstance(each, int) and abs(each) < 2**63 for each in values):
            feature.int64_list.value.extend(map(int, values))
        elif all(isinstance(each, (int, float)) for each in values):
            feature.float_list.value.extend(values)
        else:
            feature.bytes_list.value.extend(read_bytes(name, each) for each in values)
    return example.SerializeToString()
