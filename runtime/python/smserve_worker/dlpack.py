"""DLPack for arrays in main memory. It wraps NumPy's support, and adds BF16, BOOL and bare capsules."""

from __future__ import annotations

import ctypes
import importlib
import sys
from typing import Any

import numpy as np

from smserve_worker.errors import TritonModelException

CPU = 1
_PINNED = 3
_UNSIGNED = 1
#: DLPack's type codes for the datatypes that are passed to NumPy as unsigned integers of the same size.
_UNSIGNED_STAND_INS = {"BF16": 4, "BOOL": 6}


class _TensorHead(ctypes.Structure):
    """The first fields of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _CapsuleWrapper:
    """Wraps a bare capsule, because ``numpy.from_dlpack`` accepts only an object with ``__dlpack__``."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        head = _head_of(self._capsule)
        return head.device_type, head.device_id


_get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _head_of(capsule: Any) -> _TensorHead:
    try:
        return _TensorHead.from_address(_get_pointer(capsule, b"dltensor"))
    except ValueError:
        got = type(capsule).__name__
        raise TritonModelException(
            f"from_dlpack needs an unused capsule or an object with __dlpack__, got {got}"
        ) from None


def _require_support() -> None:
    if not hasattr(np, "from_dlpack"):
        raise TritonModelException(f"DLPack needs NumPy 1.23 or later, and this is {np.__version__}")


def export_capsule(array: Any, datatype: str) -> Any:
    _require_support()
    # This form of DLPack cannot say that memory is read-only, so NumPy refuses to export such an array.
    array = array if array.flags.writeable else array.copy()
    capsule = (array.view(np.uint8) if datatype == "BOOL" else array).__dlpack__()
    if datatype in _UNSIGNED_STAND_INS:
        _head_of(capsule).type_code = _UNSIGNED_STAND_INS[datatype]
    return capsule


def import_array(source: Any) -> tuple[Any, bool]:
    """Returns an array, and whether its 16-bit integers stand for BF16."""
    _require_support()
    if isinstance(source, np.ndarray):
        return source, False
    capsule = source.__dlpack__() if hasattr(source, "__dlpack__") else source
    head = _head_of(capsule)
    if head.device_type not in (CPU, _PINNED):
        return import_array(_copy_to_host(capsule))
    code = head.type_code
    if code in _UNSIGNED_STAND_INS.values():
        head.type_code = _UNSIGNED
    array = np.from_dlpack(_CapsuleWrapper(capsule))
    return array.view(np.bool_) if code == _UNSIGNED_STAND_INS["BOOL"] else array, code == _UNSIGNED_STAND_INS["BF16"]


def _copy_to_host(capsule: Any) -> Any:
    """Copies a GPU tensor to main memory with a library that the model imported, as the worker has none for CUDA."""
    if "torch" in sys.modules:
        return importlib.import_module("torch.utils.dlpack").from_dlpack(capsule).cpu()
    if "cupy" in sys.modules:
        return sys.modules["cupy"].from_dlpack(_CapsuleWrapper(capsule)).get()
    raise TritonModelException("a tensor on a GPU needs torch or cupy to be copied; move it to the CPU first")
