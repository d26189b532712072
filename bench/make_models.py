"""Writes the benchmark's ONNX files. Two have real weights, from Hugging Face."""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path
from typing import Any, Sequence, Union

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

FOLDER = Path(sys.argv[1])

Shape = Sequence[Union[int, str]]


class Graph:
    """A model that gives `y`, built a node at a time."""

    def __init__(self, inputs: Sequence[str] = ("x",)) -> None:
        self._inputs = inputs
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [f"t{len(self._nodes)}"], **attributes))
        return f"t{len(self._nodes) - 1}"

    def save(self, name: str, takes: Shape, gives: Shape, datatype: int = TensorProto.FLOAT) -> None:
        self._nodes[-1].output[0] = "y"
        inputs = [helper.make_tensor_value_info(each, datatype, ["n", *takes]) for each in self._inputs]
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", *gives])
        graph = helper.make_graph(self._nodes, name, inputs, [y], self._weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, FOLDER / f"{name}.onnx")

    def _constant(self, array: Any) -> str:
        self._weights.append(numpy_helper.from_array(array, f"w{len(self._weights)}"))
        return self._weights[-1].name


def dense(name: str, widths: Sequence[int]) -> None:
    graph, flow, random = Graph(), "x", np.random.default_rng(0)
    for index, (before, after) in enumerate(zip(widths, widths[1:])):
        weights = (random.standard_normal((before, after)) / before**0.5).astype(np.float32)
        flow = graph.add("MatMul", graph.add("Relu", flow) if index else flow, weights)
    graph.save(name, widths[:1], widths[-1:])


def read_safetensors(path: str) -> dict[str, Any]:
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    entries = {name: each for name, each in json.loads(content[8:start]).items() if each.get("dtype") == "F32"}
    flat = {
        name: content[start + each["data_offsets"][0] : start + each["data_offsets"][1]]
        for name, each in entries.items()
    }
    return {name: np.frombuffer(flat[name], np.float32).reshape(each["shape"]) for name, each in entries.items()}


def resnet() -> None:
    weights, graph = read_safetensors(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), Graph()

    def convolve(flow: str, conv: str, norm: str, stride: int) -> str:
        kernel = weights[f"{conv}.weight"]
        flow = graph.add("Conv", flow, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
        parts = (weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var"))
        return graph.add("BatchNormalization", flow, *parts)

    flow = graph.add("Relu", convolve("x", "conv1", "bn1", 2))
    flow = graph.add("MaxPool", flow, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        inner = graph.add("Relu", convolve(flow, f"{block}.conv1", f"{block}.bn1", stride))
        inner = convolve(inner, f"{block}.conv2", f"{block}.bn2", 1)
        shortcut = convolve(flow, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride == 2 else flow
        flow = graph.add("Relu", graph.add("Add", inner, shortcut))
    flow = graph.add("Flatten", graph.add("GlobalAveragePool", flow))
    graph.add("Gemm", flow, weights["fc.weight"], weights["fc.bias"], transB=1)
    graph.save("resnet", [3, 224, 224], [1000])


def stand_ins() -> None:
    """These have the tensors of ResNet and MiniLM, and take almost no time, as those would on a GPU."""
    random, graph = np.random.default_rng(0), Graph()
    graph.add("MatMul", graph.add("Flatten", graph.add("GlobalAveragePool", "x")), random.random((3, 1000), np.float32))
    graph.save("classifier", [3, 224, 224], [1000])
    graph = Graph(("input_ids", "attention_mask", "token_type_ids"))
    ids = graph.add("Add", graph.add("Mul", "input_ids", "attention_mask"), "token_type_ids")
    graph.add("Gather", random.standard_normal((512, 384), np.float32), graph.add("Mod", ids, np.array(512)))
    graph.save("encoder", ["tokens"], ["tokens", 384], TensorProto.INT64)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    dense("tiny", [16, 16])
    dense("layers", [16, 512, 512, 512, 512, 16])
    graph = Graph()
    graph.add("Flatten", graph.add("GlobalAveragePool", "x"))
    graph.save("image", [3, "height", 224], [3])
    graph = Graph()
    graph.add("ReduceMean", graph.add("Cast", "x", to=TensorProto.FLOAT), axes=[1])
    graph.save("bytes", ["length"], [1], TensorProto.UINT8)
    resnet()
    stand_ins()
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), FOLDER / "minilm.onnx")
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), FOLDER / "tokenizer.json")


if __name__ == "__main__":
    main()
