"""A TensorFlow graph in a session, which is how TensorFlow Serving and Triton run one, whatever version saved it."""

from __future__ import annotations

import importlib
import importlib.util
import logging
import re
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from smserve_worker.channel import Message
from smserve_worker.engines.engine import no_gpu
from smserve_worker.errors import Refusal

# TensorFlow's warnings here are about the session API, which the model's author did not choose.
tf.get_logger().setLevel(logging.ERROR)

#: Importing these registers operations that TensorFlow Serving has built in.
_OPERATION_PACKAGES = ("tensorflow_text", "tensorflow_decision_forests")


class Graph:
    def __init__(self, device: Message, intra_op_threads: int, inter_op_threads: int = 0) -> None:
        options = tf.compat.v1.ConfigProto(
            allow_soft_placement=True,
            intra_op_parallelism_threads=intra_op_threads,
            inter_op_parallelism_threads=inter_op_threads or min(intra_op_threads, 2),
        )
        if device["kind"] == "CPU":
            options.device_count["GPU"] = 0
        elif device["kind"] == "GPU":
            if not tf.config.list_physical_devices("GPU"):
                raise no_gpu(f"TensorFlow {tf.__version__}")
            options.gpu_options.visible_device_list = str(device["index"])
        for package in filter(importlib.util.find_spec, _OPERATION_PACKAGES):
            importlib.import_module(package)
        self.session = tf.compat.v1.Session(graph=tf.Graph(), config=options)
        self._callables: dict[tuple[tuple[str, ...], ...], Any] = {}

    def load_saved_model(self, directory: str, tags: Sequence[str] = ("serve",)) -> dict[str, Any]:
        """Loads a SavedModel into the session, and returns its signatures by name."""
        with self.session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(self.session, tags, directory, clear_devices=True)
        return {name: each for name, each in meta_graph.signature_def.items() if not name.startswith("__saved_model")}

    def load_graph_def(self, path: str) -> None:
        with open(path, "rb") as file, self.session.graph.as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")

    def run(self, feeds: dict[str, Any], fetches: Sequence[str]) -> list[Any]:
        """Unlike ``Session.run``, this skips shape checks: many frozen graphs declare one row but accept more."""
        computed = tuple(name for name in dict.fromkeys(fetches) if name not in feeds)
        key = (tuple(feeds), computed)
        if key not in self._callables:
            options = config_pb2.CallableOptions(feed=key[0], fetch=computed)
            self._callables[key] = self.session._make_callable_from_options(options)
        try:
            results = {**feeds, **dict(zip(computed, self._callables[key](*feeds.values())))}
        except tf.errors.InvalidArgumentError as error:
            raise Refusal("MODEL_REJECTED_INPUT", re.sub(r"\s+", " ", error.message).strip()) from None
        return [np.asarray(results[name], object if isinstance(results[name], bytes) else None) for name in fetches]


def signature_named(signatures: dict[str, Any], name: str, code: str) -> Any:
    if name not in signatures:
        choices = f"choose from {sorted(signatures)}" if signatures else "save the model with signatures"
        raise Refusal(code, f"the SavedModel has no signature {name!r}; {choices}")
    return signatures[name]


def numpy_type_of(info: Any) -> Any:
    return tf.as_dtype(info.dtype).as_numpy_dtype


def shape_of(info: Any) -> list[int]:
    return [dim.size for dim in info.tensor_shape.dim]
