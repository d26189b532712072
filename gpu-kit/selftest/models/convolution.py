"""One convolution, which needs cuDNN on a GPU. Every engine serves it, with the same weights."""

from __future__ import annotations

from typing import Any

import torch

_CHANNELS, _SIDE = 3, 16
#: The dims of the input and the output in config.pbtxt, without the batch dimension.
DIMS = f"{_CHANNELS}, {_SIDE}, {_SIDE}"


class Convolution(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer(
            "weight", torch.randn(_CHANNELS, _CHANNELS, 3, 3, generator=torch.Generator().manual_seed(1))
        )

    def forward(self, x: Any) -> Any:
        return torch.nn.functional.conv2d(x, self.weight, padding=1)


def as_onnx(model: Convolution) -> bytes:
    """Encodes the ONNX protobuf directly, because torch's exporter needs packages that the machine may lack."""
    float32, integers = 1, 7
    shape = _field(1, _field(2, b"rows")) + b"".join(_field(1, _field(1, size)) for size in (_CHANNELS, _SIDE, _SIDE))
    tensor_type = _field(2, _field(1, _field(1, float32) + _field(2, shape)))
    pads = _field(1, b"pads") + _field(8, 1) * 4 + _field(20, integers)
    node = _field(1, b"x") + _field(1, b"w") + _field(2, b"y") + _field(4, b"Conv") + _field(5, pads)
    weights = b"".join(_field(1, size) for size in model.weight.shape)
    weights += _field(2, float32) + _field(8, b"w") + _field(9, model.weight.numpy().tobytes())
    graph = _field(1, node) + _field(2, b"convolution") + _field(5, weights)
    graph += _field(11, _field(1, b"x") + tensor_type) + _field(12, _field(1, b"y") + tensor_type)
    ir_version, opset = _field(1, 8), _field(8, _field(2, 17))
    return ir_version + _field(7, graph) + opset


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
