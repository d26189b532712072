"""Converts tensors between NumPy arrays and the wire format of the channel."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from smserve_worker import dlpack
from smserve_worker.channel import Message
from smserve_worker.errors import TritonModelException

if TYPE_CHECKING:
    Array = np.ndarray[Any, Any]

#: The NumPy type of each datatype. The order must match Triton's DataType numbers, which start at 1.
NUMPY_TYPES: dict[str, Any] = {
    "BOOL": bool,
    "UINT8": np.uint8,
    "UINT16": np.uint16,
    "UINT32": np.uint32,
    "UINT64": np.uint64,
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT64": np.int64,
    "FP16": np.float16,
    "FP32": np.float32,
    "FP64": np.float64,
    "BYTES": np.object_,
}
_DATATYPES = {np.dtype(numpy_type): datatype for datatype, numpy_type in NUMPY_TYPES.items()}
_DTYPES = {"BF16": np.dtype(np.uint16), **{datatype: dtype for dtype, datatype in _DATATYPES.items()}}
DATATYPE_NUMBERS = {datatype: number for number, datatype in enumerate([*NUMPY_TYPES, "BF16"], start=1)}
_LENGTH = struct.Struct("<I")
#: Below this size, a copy costs less than a view.
_COPIED_BELOW_BYTES = 2**14


def datatype_of(dtype: np.dtype[Any]) -> str | None:
    return _DATATYPES.get(dtype) or ("BYTES" if dtype.kind in "OSU" else None)


def join_elements(array: Array) -> bytes:
    """Serialises each element as a 32-bit length and its bytes. Other types than ``bytes`` go through ``str``."""
    elements = (item if isinstance(item, bytes) else str(item).encode() for item in array.ravel().tolist())
    return b"".join(_LENGTH.pack(len(element)) + element for element in elements)


def split_elements(encoded: bytes | memoryview) -> Array:
    elements = []
    offset = 0
    while offset < len(encoded):
        start = offset + _LENGTH.size
        offset = start + _LENGTH.unpack_from(encoded, offset)[0]
        elements.append(bytes(encoded[start:offset]))
    return np.array(elements, dtype=np.object_)


class Tensor:
    """A named array."""

    def __init__(self, name: str, numpy_array: Array) -> None:
        if not isinstance(name, str) or not name:
            raise TritonModelException(f"a tensor needs a name, got {name!r}")
        if not isinstance(numpy_array, (np.ndarray, np.generic)):
            raise TritonModelException(f"tensor '{name}' needs a NumPy array, got {type(numpy_array).__name__}")
        datatype = datatype_of(numpy_array.dtype)
        if datatype is None:
            raise TritonModelException(f"tensor '{name}' has the dtype {numpy_array.dtype}, which cannot be sent")
        self._name = name
        self._datatype = datatype
        # As in Triton, a contiguous numeric array is shared with the caller, and an array of strings is copied.
        self._array: Array = (np.array if datatype == "BYTES" else np.asarray)(numpy_array, order="C")

    def name(self) -> str:
        return self._name

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def triton_dtype(self) -> int:
        return DATATYPE_NUMBERS[self._datatype]

    def is_cpu(self) -> bool:
        return True

    def as_numpy(self) -> Array:
        if self._datatype == "BF16":
            raise TritonModelException(f"tensor '{self._name}' is BF16, which NumPy has no type for")
        return self._array

    def to_dlpack(self) -> Any:
        if self._datatype == "BYTES":
            raise TritonModelException(f"tensor '{self._name}' holds strings, which DLPack cannot carry")
        return dlpack.export_capsule(self._array, self._datatype)

    def __dlpack__(self, stream: Any = None) -> Any:
        return self.to_dlpack()

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU, 0

    @staticmethod
    def from_dlpack(name: str, source: Any) -> Tensor:
        """Accepts a capsule, or an object with ``__dlpack__``. Data on a GPU is copied to main memory."""
        array, is_bf16 = dlpack.import_array(source)
        tensor = Tensor(name, array)
        if is_bf16:
            tensor._datatype = "BF16"
        return tensor


def tensor_from_wire(wire: Message) -> Tensor:
    """Builds a tensor from a message. A numeric array shares the frame's memory, without a copy."""
    datatype = wire["datatype"]
    tensor = Tensor.__new__(Tensor)
    tensor._name, tensor._datatype = wire["name"], datatype
    if datatype == "BYTES":
        tensor._array = split_elements(wire["bytes"]).reshape(wire["shape"])
    else:
        tensor._array = np.ndarray(wire["shape"], _DTYPES[datatype], wire["bytes"])
    return tensor


def tensor_to_wire(tensor: Tensor) -> Message:
    array = tensor._array
    content: bytes | memoryview
    if tensor._datatype == "BYTES":
        content = join_elements(array)
    elif array.nbytes < _COPIED_BELOW_BYTES:
        content = array.tobytes()
    else:
        content = array.reshape(-1).view(np.uint8).data
    return {"name": tensor._name, "datatype": tensor._datatype, "shape": array.shape, "bytes": content}


def checked_tensors(tensors: Any, role: str) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)):
        raise TritonModelException(f"{role} must be a list of pb_utils.Tensor, got {type(tensors).__name__}")
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            got = [type(item).__name__ for item in tensors]
            raise TritonModelException(f"{role} must be a list of pb_utils.Tensor, got {got}")
    return list(tensors)
