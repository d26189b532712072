"""Trains the example's two digit classifiers and writes its sample images.

    pip install numpy onnx pillow scikit-learn
    python examples/digits/train.py

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository,
CC BY 4.0), as scikit-learn ships it: 1,797 images of 8 x 8 pixels, with ink from 0 to 16.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent
SIDE = 8
SAMPLE_SIDE = 64


def to_onnx(weights: Sequence[Any], biases: Sequence[Any]) -> onnx.ModelProto:
    """Dense layers with ReLU between them and a softmax at the end."""
    nodes = [helper.make_node("Flatten", ["pixels"], ["layer0"])]
    constants = []
    for index, (weight, bias) in enumerate(zip(weights, biases)):
        is_last = index == len(weights) - 1
        constants.append(numpy_helper.from_array(weight.astype(np.float32), f"weight{index}"))
        constants.append(numpy_helper.from_array(bias.astype(np.float32), f"bias{index}"))
        nodes.append(helper.make_node("Gemm", [f"layer{index}", f"weight{index}", f"bias{index}"], [f"sum{index}"]))
        output = "probabilities" if is_last else f"layer{index + 1}"
        nodes.append(helper.make_node("Softmax" if is_last else "Relu", [f"sum{index}"], [output]))
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    digits = load_digits()
    # Dark ink on white paper, as in an image file, so that the image step needs only its default scaling.
    grey = np.round(255 - digits.data * 255 / 16).astype(np.uint8)
    train, test, train_labels, test_labels = train_test_split(
        grey, digits.target, test_size=0.2, stratify=digits.target, random_state=0
    )
    neural = MLPClassifier((64,), max_iter=2000, random_state=0).fit(train / 255, train_labels)
    linear = LogisticRegression(max_iter=2000).fit(train / 255, train_labels)
    onnx.save(to_onnx(neural.coefs_, neural.intercepts_), HERE / "models/pipeline/classifier/1/model.onnx")
    onnx.save(to_onnx([linear.coef_.T], [linear.intercept_]), HERE / "models/linear/1/model.onnx")

    # The first held-out image of each digit, whether or not the models read it correctly.
    samples = test[[list(test_labels).index(digit) for digit in range(10)]]
    (HERE / "samples").mkdir(exist_ok=True)
    for digit, sample in enumerate(samples):
        image = Image.fromarray(sample.reshape(SIDE, SIDE)).resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.NEAREST)
        image.save(HERE / f"samples/{digit}.png")
    np.save(HERE / "samples/all.npy", (samples / 255).astype(np.float32).reshape(-1, 1, SIDE, SIDE))

    expected = {}
    for name, model in (("neural", neural), ("linear", linear)):
        print(f"{name}: {model.score(test / 255, test_labels):.1%} of {len(test)} held-out images")
        probabilities = model.predict_proba(samples / 255)
        expected[name] = [{"digit": int(row.argmax()), "confidence": round(row.max(), 6)} for row in probabilities]
    (HERE / "samples/expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
