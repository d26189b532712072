"""SageMaker's RecordIO format: a frame for each row, which holds a protobuf ``Record``.

A record maps names to tensors: its field 1 has the features, and field 2 the labels. The few fields are read directly,
so that no model needs the protobuf package.
"""

from __future__ import annotations

import struct
from typing import Any, Iterable, Iterator, Mapping

import numpy as np

from smserve_worker.errors import Refusal
from smserve_worker.handlers.rows import MAX_COLUMNS, sparse_matrix

RECORDIO = "application/x-recordio-protobuf"

_MAGIC = 0xCED7230A
_FLOAT32, _FLOAT64, _INT32 = 2, 3, 7
_FIXED_SIZES = {1: 8, 5: 4}


def read_records(body: bytes | bytearray) -> Any:
    """Returns the ``values`` feature of each record, as a dense matrix or, if they have keys, as a sparse one."""
    try:
        tensors = [_tensor_in(record) for record in _frames(bytes(body))]
        if not any(keys or shape for _, keys, shape in tensors):
            if len({len(values) for values, _, _ in tensors}) != 1:
                raise ValueError("there must be at least one record, and all of one length")
            return np.array([values for values, _, _ in tensors], np.float32)
        width = max(max([*shape, *(key + 1 for key in keys)], default=1) for _, keys, shape in tensors)
        rows = [(values, keys or list(range(len(values)))) for values, keys, _ in tensors]
        if width > MAX_COLUMNS or any(len(values) != len(keys) for values, keys in rows):
            raise ValueError(f"a record needs a key for each value, and may have {MAX_COLUMNS} columns")
        ends = [0, *np.cumsum([len(keys) for _, keys in rows]).tolist()]
        return sparse_matrix(
            np.concatenate([values for values, _ in rows]), [key for _, keys in rows for key in keys], ends, width
        )
    except (ValueError, IndexError, struct.error) as error:
        raise Refusal(
            "INPUT_DATA",
            f"the body is not RecordIO-protobuf ({error}); write it with the SageMaker SDK's RecordSerializer",
        ) from None


def write_records(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Writes each row's values as float32 labels under their names."""
    frames = []
    for row in rows:
        record = b"".join(
            _field(
                2, _field(1, name.encode()) + _field(2, _field(_FLOAT32, _field(1, np.array(value, "<f4").tobytes())))
            )
            for name, value in row.items()
        )
        frames.append(struct.pack("<II", _MAGIC, len(record)) + record + bytes(-len(record) % 4))
    return b"".join(frames)


def _frames(body: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(body):
        magic, length = struct.unpack_from("<II", body, start)
        if magic != _MAGIC or start + 8 + length > len(body):
            raise ValueError(f"no whole frame begins at byte {start}")
        yield body[start + 8 : start + 8 + length]
        start += 8 + length + -length % 4


def _tensor_in(record: bytes) -> tuple[Any, list[int], list[int]]:
    for entry in _values_of(record, 1):
        if _values_of(entry, 1) != [b"values"]:
            continue
        for kind, tensor in _fields(b"".join(_values_of(entry, 2))):
            packed, keys, shape = (b"".join(_values_of(tensor, number)) for number in (1, 2, 3))
            if kind == _INT32:
                return np.array(_varints(packed), np.uint64).astype(np.int32), _varints(keys), _varints(shape)
            if kind in (_FLOAT32, _FLOAT64):
                return np.frombuffer(packed, "<f4" if kind == _FLOAT32 else "<f8"), _varints(keys), _varints(shape)
    raise ValueError("a record has no tensor under the feature 'values'")


def _values_of(message: bytes, wanted: int) -> list[bytes]:
    return [content for number, content in _fields(message) if number == wanted]


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields each field's number and bytes, so that a repeated field reads the same whether it is packed or not."""
    start = 0
    while start < len(message):
        tag, start = _varint(message, start)
        if tag & 7 == 2:
            length, start = _varint(message, start)
        elif tag & 7 == 0:
            length = _varint(message, start)[1] - start
        else:
            length = _FIXED_SIZES.get(tag & 7, len(message))
        if start + length > len(message):
            raise ValueError("a field runs past the end of its record")
        yield tag >> 3, message[start : start + length]
        start += length


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = data[start + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value % 2**64, start + index + 1
    raise ValueError("a number is too long")


def _varints(data: bytes) -> list[int]:
    numbers, start = [], 0
    while start < len(data):
        number, start = _varint(data, start)
        numbers.append(number)
    return numbers


def _field(number: int, content: bytes) -> bytes:
    head, length = bytearray([number << 3 | 2]), len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + content
