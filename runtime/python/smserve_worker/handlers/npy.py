"""Reads a ``.npy`` request body. Pickles are rejected, because loading one would run the client's code."""

from __future__ import annotations

import functools
import io
import operator
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from smserve_worker.errors import Refusal


def read_npy(body: bytes | bytearray) -> Any:
    stream = io.BytesIO(body)
    try:
        is_first_format = npy_format.read_magic(stream) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_first_format else npy_format.read_array_header_2_0
        shape, _order, dtype = read_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects")
        # NumPy would allocate the size that the header claims before noticing that the body is too short.
        if functools.reduce(operator.mul, shape, dtype.itemsize) > len(body):
            raise ValueError(f"it is too short for the shape {list(shape)}")
        array = np.load(io.BytesIO(body), allow_pickle=False)
    except Exception as error:
        raise Refusal(
            "INPUT_DATA", f"the body is not a usable .npy file: {error}; write a plain array with numpy.save"
        ) from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)
