"""Writes the small ONNX models that the tests serve."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper, numpy_helper

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)


def save(name, nodes, inputs, outputs, **constants):
    graph = helper.make_graph(
        [helper.make_node(*node) for node in nodes],
        name,
        [helper.make_tensor_value_info(*value) for value in inputs],
        [helper.make_tensor_value_info(*value) for value in outputs],
        [numpy_helper.from_array(array, key) for key, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / f"{name}.onnx")


def same(datatype, shape):
    return [("x", datatype, shape)], [("y", datatype, shape)]


for name, factor in (("double", 2), ("triple", 3)):
    save(name, [("Mul", ["x", "k"], ["y"])], *same(T.FLOAT, ["n", "m"]), k=np.array(factor, np.float32))
save("fixed", [("Identity", ["x"], ["y"])], *same(T.FLOAT, [1, 3]))
save("scalars", [("Neg", ["x"], ["y"])], *same(T.FLOAT, ["n"]))
save("half", [("Add", ["x", "x"], ["y"])], *same(T.FLOAT16, ["n", 2]))
save("strings", [("Identity", ["x"], ["y"])], *same(T.STRING, ["n", 1]))
save("longs", [("Identity", ["x"], ["y"])], *same(T.INT64, ["n", 1]))
save(
    "divide",
    [("Div", ["a", "b"], ["y"])],
    [("a", T.INT32, ["n", 1]), ("b", T.INT32, ["n", 1])],
    [("y", T.INT32, ["n", 1])],
)
save(
    "lookup",
    [("Gather", ["table", "x"], ["y"])],
    [("x", T.INT64, ["n", 1])],
    [("y", T.FLOAT, ["n", 1])],
    table=np.array([10, 20, 30], np.float32),
)
# A running total, which needs the server to feed `after` back as `before`.
save(
    "total",
    [("Add", ["x", "before"], ["after"]), ("Identity", ["after"], ["y"])],
    [("x", T.FLOAT, ["n", 1]), ("before", T.FLOAT, ["n", 1])],
    [("y", T.FLOAT, ["n", 1]), ("after", T.FLOAT, ["n", 1])],
)
save("sum", [("Sum", ["x"], ["y"])], *same(T.FLOAT, []))
# 20 MB of weights, which makes it a large model.
save(
    "large",
    [("MatMul", ["x", "w"], ["h"]), ("ReduceMax", ["h"], ["y"])],
    [("x", T.FLOAT, [1, 5])],
    [("y", T.FLOAT, [1, 1])],
    w=np.ones((5, 2**20), np.float32),
)
# Each row of `rows` holds the size of the batch that it ran in.
save(
    "batch_size",
    [
        ("Identity", ["x"], ["y"]),
        ("Shape", ["x"], ["shape"]),
        ("Gather", ["shape", "zero"], ["count"]),
        ("Expand", ["count", "shape"], ["rows"]),
    ],
    [("x", T.INT32, ["n", "m"])],
    [("y", T.INT32, ["n", "m"]), ("rows", T.INT64, ["n", "m"])],
    zero=np.array(0, np.int64),
)
# Older exporters listed a model's weights among its inputs.
save(
    "listed_weights",
    [("Mul", ["x", "k"], ["y"])],
    [("x", T.FLOAT, ["n", "m"]), ("k", T.FLOAT, [1])],
    [("y", T.FLOAT, ["n", "m"])],
    k=np.array([2], np.float32),
)
onnx.save(
    onnx.load(folder / "double.onnx"),
    folder / "external.onnx",
    save_as_external_data=True,
    location="weights.bin",
    size_threshold=0,
)
# A token's embedding is its id, its type and 1. `pooled` is there so that a pipeline has two outputs to choose from.
save(
    "encoder",
    [
        ("Gather", ["words", "input_ids"], ["of_words"]),
        ("Gather", ["types", "token_type_ids"], ["of_types"]),
        ("Add", ["of_words", "of_types"], ["hidden"]),
        ("ReduceSum", ["hidden", "last"], ["sums"]),
        ("Squeeze", ["sums", "last"], ["pooled"]),
    ],
    [(name, T.INT32, ["n", "tokens"]) for name in ("input_ids", "token_type_ids")],
    [("pooled", T.FLOAT, ["n", "tokens"]), ("hidden", T.FLOAT, ["n", "tokens", 3])],
    words=np.array([[index, 0, 1] for index in range(6)], np.float32),
    types=np.array([[0, 0, 0], [0, 1, 0]], np.float32),
    last=np.array([2], np.int64),
)
# The mean of each channel, exported for exactly one image.
save(
    "channels",
    [("GlobalAveragePool", ["x"], ["means"]), ("Flatten", ["means"], ["y"])],
    [("x", T.FLOAT, [1, 3, 4, 6])],
    [("y", T.FLOAT, [1, 3])],
)
# A token's output is its embedding plus a sum over its text. One sum leaves padding out, and one does not.
for name, summed in (("masked", "kept"), ("unmasked", "embedded")):
    save(
        name,
        [
            ("Gather", ["words", "input_ids"], ["embedded"]),
            ("Gather", ["weights", "attention_mask"], ["mask"]),
            ("Mul", ["embedded", "mask"], ["kept"]),
            ("ReduceSum", [summed, "tokens"], ["context"]),
            ("Add", ["kept", "context"], ["hidden"]),
            ("Shape", ["input_ids"], ["shape"]),
            ("Gather", ["shape", "first"], ["count"]),
            ("Gather", ["numbers", "count"], ["number"]),
            ("Expand", ["number", "shape"], ["rows"]),
        ],
        [(each, T.INT64, ["n", "length"]) for each in ("input_ids", "attention_mask")],
        [("hidden", T.FLOAT, ["n", "length", 64]), ("rows", T.FLOAT, ["n", "length"])],
        numbers=np.arange(33, dtype=np.float32),
        words=np.arange(1, 6 * 64 + 1, dtype=np.float32).reshape(6, 64),
        weights=np.array([[0], [1]], np.float32),
        tokens=np.array([1], np.int64),
        first=np.array([0], np.int64),
    )
