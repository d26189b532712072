"""Runs a pipeline step that is a plain function ``run``, with an optional ``load`` beside it."""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import sys
from typing import Any

import numpy as np

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import Refusal
from smserve_worker.failures import report
from smserve_worker.model import Model
from smserve_worker.tensors import NUMPY_TYPES, Tensor, tensor_from_wire, tensor_to_wire


class FunctionModel(Model):
    def __init__(self, spec: Message) -> None:
        directory, config = spec["versionDirectory"], spec["config"]
        current.model_directory, current.code_directories = directory, (directory,)
        module = _import(spec["file"], directory)
        self._run, self._parameters = module.run, inspect.signature(module.run).parameters
        state = None
        if hasattr(module, "load"):
            state = module.load(directory) if inspect.signature(module.load).parameters else module.load()
        self._extra = {"state": state} if "state" in self._parameters else {}
        unknown = json.loads(config["parameters"].get("smserve_any_type", {}).get("string_value", "[]"))
        self._datatypes: dict[str, str | None] = {
            each["name"]: None if f"output {each['name']}" in unknown else each["data_type"][len("TYPE_") :]
            for each in config["output"]
        }

    def execute(self, parts: list[Message]) -> list[Message]:
        return [self._respond(part) for part in parts]

    def _respond(self, part: Message) -> Message:
        try:
            result = self._run(**{wire["name"]: self._argument(wire) for wire in part["tensors"]}, **self._extra)
            return {"tensors": [tensor_to_wire(self._output(name, result)) for name in part["outputs"]]}
        except Exception as error:
            code = "MODEL_REJECTED_INPUT" if isinstance(error, ValueError) else "MODEL_FAILED"
            return {"tensors": [], "error": report(error, code)}

    def _argument(self, wire: Message) -> Any:
        """Numbers come as an array, and texts as a list of ``str``, or of ``bytes`` where the annotation says so."""
        array, parameter = tensor_from_wire(wire).as_numpy(), self._parameters.get(wire["name"])
        if wire["datatype"] != "BYTES":
            return array
        if parameter and "bytes" in str(parameter.annotation):
            return array.tolist()
        try:
            return np.array([item.decode() for item in array.flat], object).reshape(array.shape).tolist()
        except UnicodeDecodeError:
            fix = "send UTF-8, or annotate the parameter as list[bytes]"
            raise Refusal("INPUT_DATA", f"input {wire['name']!r} is not text; {fix}") from None

    def _output(self, name: str, result: Any) -> Tensor:
        if (name not in result) if isinstance(result, dict) else (result is None or len(self._datatypes) > 1):
            got = list(result) if isinstance(result, dict) else type(result).__name__
            raise Refusal("OUTPUT_INVALID", f"run() must return a dict with the key {name!r}, got {got}")
        value = result[name] if isinstance(result, dict) else result
        try:
            return Tensor(name, _as_array(value, self._datatypes[name]))
        except (TypeError, ValueError, OverflowError) as error:
            raise Refusal("OUTPUT_INVALID", f"output {name!r} is not a tensor: {error}") from None


def _as_array(value: Any, datatype: str | None) -> Any:
    """NumPy makes 64-bit numbers by default, so they are converted to the type that the next step takes."""
    array = np.atleast_1d(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind in "OSU":
        # A fixed-width array would have dropped each element's trailing zero bytes.
        array = np.atleast_1d(np.array(value, object))
        strays = [item for item in array.flat if not isinstance(item, (str, bytes))]
        if strays:
            raise TypeError(f"it holds a {type(strays[0]).__name__}; return numbers or strings, in rows of one length")
        return array
    wanted = NUMPY_TYPES.get("BYTES" if datatype == "STRING" else str(datatype))
    if wanted is None or (wanted is np.object_ and array.size > 0):
        return array
    converted = array.astype(wanted, copy=False)
    if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
        raise ValueError(f"{datatype} cannot hold its values")
    return converted


def _import(file: str, directory: str) -> Any:
    """The module gets a name of its own, so that a script called ``select.py`` or ``tokenize.py`` works."""
    sys.path.append(directory)
    spec = importlib.util.spec_from_file_location("smserve_step", file)
    if spec is None or spec.loader is None:
        raise Refusal("CONFIG_INVALID", f"{os.path.basename(file)} is not a Python file; its name must end in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, "run", None)):
        raise Refusal("HANDLER_INVALID", f"{os.path.basename(file)} has no function run; define it")
    return module
