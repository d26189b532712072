"""Converts tensors from and to the JSON of TensorFlow Serving's REST API."""

from __future__ import annotations

import base64
import binascii
from typing import Any

import numpy as np

from smserve_worker.errors import Refusal

#: For each NumPy dtype kind of an input, the kinds that NumPy may infer from valid JSON values.
_SOURCES = {"f": "fiu", "V": "fiu", "i": "iu", "u": "iu", "b": "b"}


def malformed(message: str) -> Refusal:
    return Refusal("REQUEST_MALFORMED", message)


def read_inputs(request: dict[str, Any], types: dict[str, Any]) -> dict[str, Any]:
    """Takes the NumPy type of each of the signature's inputs, and returns an array for each."""
    if ("instances" in request) == ("inputs" in request):
        raise malformed('a request needs exactly one of "instances" and "inputs"')
    if "inputs" in request:
        columns = _by_name(request["inputs"], types)
    elif isinstance(request["instances"], np.ndarray):
        columns = _by_name(request["instances"], types)
    else:
        if not isinstance(request["instances"], list) or not request["instances"]:
            raise malformed('"instances" must be a list with one entry for each row')
        rows = [_by_name(instance, types) for instance in request["instances"]]
        columns = {name: [row[name] for row in rows] for name in types}
    return {name: _to_array(name, columns[name], np.dtype(types[name])) for name in types}


def write_outputs(outputs: dict[str, Any], as_rows: bool) -> dict[str, Any]:
    values = {name: to_values(name, array) for name, array in outputs.items()}
    if len(values) == 1:
        return {"predictions" if as_rows else "outputs": next(iter(values.values()))}
    if not as_rows:
        return {"outputs": values}
    if len({array.shape[:1] for array in outputs.values()}) > 1 or any(each.ndim == 0 for each in outputs.values()):
        shapes = {name: list(array.shape) for name, array in outputs.items()}
        raise malformed(f'the outputs have the shapes {shapes}, which do not make rows; send "inputs", not "instances"')
    return {"predictions": [dict(zip(values, row)) for row in zip(*values.values())]}


def to_values(name: str, array: Any) -> Any:
    if array.dtype.kind == "O":
        return _mapped(array.tolist(), lambda element: _write_bytes(name, element))
    # Converting through text keeps only the digits that are significant for the number's type.
    return (array.astype(str).astype(np.float64) if array.dtype in (np.float16, np.float32) else array).tolist()


def read_bytes(name: str, value: Any) -> bytes:
    try:
        if isinstance(value, (str, bytes)):
            return value.encode() if isinstance(value, str) else value
        if _is_binary(value):
            return base64.urlsafe_b64decode(value["b64"] + "==")
    except (binascii.Error, TypeError, ValueError):
        pass
    raise Refusal("INPUT_DATA", f'input {name!r} takes strings or {{"b64": BASE64}}, got {_shown(value)}')


def _is_binary(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"]


def _by_name(value: Any, types: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(value, dict) or _is_binary(value):
        if len(types) != 1:
            raise Refusal("INPUT_MISSING", f"the model takes the inputs {sorted(types)}; give each by its name")
        return dict.fromkeys(types, value)
    if set(value) != set(types):
        code = "INPUT_UNKNOWN" if set(value) - set(types) else "INPUT_MISSING"
        raise Refusal(code, f"the model takes the inputs {sorted(types)}, got {_shown(sorted(value))}")
    return value


def _to_array(name: str, value: Any, dtype: Any) -> Any:
    if dtype.kind == "O":
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        array = np.array(_mapped(plain, lambda element: read_bytes(name, element)), object)
        if any(isinstance(element, list) for element in array.flat):
            raise _ragged(name)
        return array
    try:
        array = np.array(value)
    except ValueError:
        raise _ragged(name) from None
    is_integer = dtype.kind in "iu"
    if array.size and array.dtype.kind not in _SOURCES.get(dtype.kind, ""):
        wanted = "whole numbers" if is_integer else "true or false" if dtype.kind == "b" else "numbers"
        raise Refusal("INPUT_DATA", f"input {name!r} is {dtype.name} and takes only {wanted}, got {_shown(value)}")
    if (
        array.size
        and is_integer
        and not np.iinfo(dtype).min <= int(array.min()) <= int(array.max()) <= np.iinfo(dtype).max
    ):
        raise Refusal("INPUT_DATA", f"input {name!r} is {dtype.name}, which cannot hold {array.min()} to {array.max()}")
    return array.astype(dtype)


def _ragged(name: str) -> Refusal:
    return Refusal("INPUT_SHAPE", f"the lists of input {name!r} differ in length; pad them to one shape")


def _mapped(value: Any, convert: Any) -> Any:
    return [_mapped(each, convert) for each in value] if isinstance(value, list) else convert(value)


def _write_bytes(name: str, element: bytes) -> Any:
    """Base64-encodes an output whose name ends in ``_bytes``, as TensorFlow Serving does, or that is not UTF-8."""
    try:
        if not name.endswith("_bytes"):
            return element.decode()
    except UnicodeDecodeError:
        pass
    return {"b64": base64.b64encode(element).decode()}


def _shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:80]}..."
