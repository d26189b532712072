"""Writes the neural digit classifier as a TensorFlow SavedModel, for the two examples that serve one.

pip install onnx tensorflow
python examples/digits/export_saved_models.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import tensorflow as tf
from onnx import numpy_helper

EXAMPLES = Path(__file__).parent.parent
TARGETS = ["tensorflow-serving/model/000000001", "many-saved-models/model/digits/1/model.savedmodel"]


def main() -> None:
    graph = onnx.load(EXAMPLES / "digits/models/pipeline/classifier/1/model.onnx").graph
    module = tf.Module()
    module.weights = {each.name: tf.Variable(numpy_helper.to_array(each)) for each in graph.initializer}

    def classify(pixels: Any) -> dict[str, Any]:
        weights = module.weights
        hidden = tf.nn.relu(tf.reshape(pixels, [-1, 64]) @ weights["weight0"] + weights["bias0"])
        return {"probabilities": tf.nn.softmax(hidden @ weights["weight1"] + weights["bias1"])}

    signature = tf.function(classify, input_signature=[tf.TensorSpec([None, 8, 8], name="pixels")])
    for target in TARGETS:
        tf.saved_model.save(module, str(EXAMPLES / target), signatures=signature)


if __name__ == "__main__":
    main()
