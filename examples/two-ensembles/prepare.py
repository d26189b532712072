"""Assembles this example's two archives under models/. With --gpu, they use DALI and TensorRT.

pip install huggingface_hub safetensors tensorflow    (and tensorrt, for --gpu)
"""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

HERE = Path(__file__).parent
MODELS = HERE / "models"
MINILM = "Xenova/all-MiniLM-L6-v2"


def resnet18_graph(weights: dict[str, Any]) -> Any:
    """A frozen graph with PyTorch's weights, in which each batch normalisation is folded into its convolution."""

    def padded(images: Any, size: int) -> Any:
        return tf.pad(images, [[0, 0], [size, size], [size, size], [0, 0]])

    def convolve(images: Any, kernel_name: str, norm: str, stride: int = 1) -> Any:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{kernel_name}.weight"].transpose(2, 3, 1, 0) * scale
        shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        return tf.nn.bias_add(tf.nn.conv2d(padded(images, len(kernel) // 2), kernel, stride, "VALID"), shift)

    with tf.Graph().as_default() as graph:
        images = tf.compat.v1.placeholder(tf.float32, [None, 224, 224, 3], name="image")
        images = tf.nn.max_pool2d(padded(tf.nn.relu(convolve(images, "conv1", "bn1", 2)), 1), 3, 2, "VALID")
        for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
            shrinks = f"{block}.downsample.0.weight" in weights
            inner = tf.nn.relu(convolve(images, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
            shortcut = convolve(images, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else images
            images = tf.nn.relu(convolve(inner, f"{block}.conv2", f"{block}.bn2") + shortcut)
        logits = tf.reduce_mean(images, [1, 2]) @ weights["fc.weight"].T + weights["fc.bias"]
        tf.nn.softmax(logits, name="head/probabilities")
    return graph.as_graph_def()


def tensorrt_plan(onnx_file: str) -> bytes:
    """It runs only on this version of TensorRT, and on this machine's kind of GPU."""
    import tensorrt as trt

    logger = trt.Logger()
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(onnx_file):
        raise RuntimeError(f"TensorRT cannot read {onnx_file}: {parser.get_error(0)}")
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for index in range(network.num_inputs):
        profile.set_shape(network.get_input(index).name, (1, 1), (4, 32), (8, 256))
    config.add_optimization_profile(profile)
    return bytes(builder.build_serialized_network(network, config))


def write(path: str, content: bytes) -> None:
    (MODELS / path).parent.mkdir(parents=True, exist_ok=True)
    (MODELS / path).write_bytes(content)


def main(for_gpu: bool) -> None:
    shutil.rmtree(MODELS, ignore_errors=True)
    for folder in ("shared", "gpu" if for_gpu else "cpu"):
        shutil.copytree(HERE / folder, MODELS, dirs_exist_ok=True)
    # The two Python steps are those of the embeddings example.
    for source, target in (("tokenizer", "preprocess"), ("pooler", "pool")):
        shutil.copytree(HERE.parent / "embeddings/models" / source, MODELS / "texts" / target)

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    write("images/resnet/1/model.graphdef", resnet18_graph(weights).SerializeToString())
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())["id2label"]
    write("images/resnet/labels.txt", "".join(f"{labels[str(index)]}\n" for index in range(1000)).encode())

    write("texts/preprocess/1/tokenizer.json", Path(hf_hub_download(MINILM, "tokenizer.json")).read_bytes())
    onnx_file = hf_hub_download(MINILM, "onnx/model.onnx")
    if for_gpu:
        write("texts/minilm/1/model.plan", tensorrt_plan(onnx_file))
    else:
        write("texts/minilm/1/model.onnx", Path(onnx_file).read_bytes())
    print(f"Wrote {MODELS}")


if __name__ == "__main__":
    main("--gpu" in sys.argv)
