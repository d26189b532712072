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
from smserve_worker.engines.engine import flag_parameter, parameter
from smserve_worker.errors import Refusal
from smserve_worker.failures import report
from smserve_worker.logger import Logger
from smserve_worker.model import Model
from smserve_worker.tensors import NUMPY_TYPES, Tensor, tensor_from_wire, tensor_to_wire


class FunctionModel(Model):
    def __init__(self, spec: Message) -> None:
        directory, config = spec["versionDirectory"], spec["config"]
        current.model_directory, current.code_directories = directory, (directory,)
        module = _import(spec["file"], directory)
        self._run, self._parameters = module.run, inspect.signature(module.run).parameters
        # A function that was imported under this name, such as joblib's, is not the hook.
        load = getattr(module, "load", None)
        is_hook = load is not None and getattr(load, "__module__", None) == module.__name__
        state = (load(directory) if inspect.signature(load).parameters else load()) if load and is_hook else None
        takes_state = "state" in self._parameters or flag_parameter(spec, "takes_state")
        self._extra = {"state": _finished(state)} if takes_state else {}
        unknown = json.loads(parameter(spec, "smserve_any_type", "[]"))
        self._datatypes: dict[str, str | None] = {
            each["name"]: None if f"output {each['name']}" in unknown else each["data_type"][len("TYPE_") :]
            for each in config["output"]
        }
        self._known_keys = set(self._datatypes)

    def execute(self, parts: list[Message]) -> list[Message]:
        return [self._respond(part) for part in parts]

    def _respond(self, part: Message) -> Message:
        try:
            arguments = {**{wire["name"]: self._argument(wire) for wire in part["tensors"]}, **self._extra}
            by_position = [each for each in self._parameters.values() if each.kind is each.POSITIONAL_ONLY]
            result = _finished(
                self._run(*[arguments.pop(each.name, each.default) for each in by_position], **arguments)
            )
            return {"tensors": [tensor_to_wire(each) for each in self._outputs(result, part["outputs"])]}
        except Exception as error:
            code = "MODEL_REJECTED_INPUT" if isinstance(error, ValueError) else "MODEL_FAILED"
            return {"tensors": [], "error": report(error, code)}

    def _argument(self, wire: Message) -> Any:
        """Numbers come as an array. Texts come as a list of ``str``, unless the annotation asks for another form."""
        name, array = wire["name"], tensor_from_wire(wire).as_numpy()
        if wire["datatype"] != "BYTES":
            return array
        annotation = getattr(self._parameters.get(name), "annotation", None)
        if "bytes" not in str(annotation):
            try:
                array = np.array([item.decode() for item in array.flat], object).reshape(array.shape)
            except UnicodeDecodeError:
                fix = "send UTF-8, or annotate the parameter as list[bytes]"
                raise Refusal("INPUT_DATA", f"input {name!r} is not text; {fix}") from None
        if annotation not in (str, bytes, "str", "bytes"):
            return array.tolist()
        if array.size != 1:
            raise Refusal("INPUT_SHAPE", f"input {name!r} takes one text, got {array.size}; send one in each request")
        return array.item()

    def _outputs(self, result: Any, wanted: list[str]) -> list[Tensor]:
        """A dict may lack a key that only some requests get."""
        names = list(self._datatypes)
        if isinstance(result, list) and all(isinstance(row, dict) for row in result):
            result = {key: [row.get(key) for row in result] for key in (result[0] if result else names)}
        values = result if isinstance(result, dict) else {names[0]: result}
        if result is None or (len(names) > 1 and values is not result) or not any(name in values for name in names):
            got = f"the keys {list(result)}" if values is result else type(result).__name__
            raise Refusal(
                "OUTPUT_INVALID", f"the step's outputs are {names}, and run() returned {got}; give outputTypes"
            )
        for key in values.keys() - self._known_keys:
            Logger.log_warn(f"run() returned {key!r}, which is not passed on; to make it an output, give outputTypes")
            self._known_keys.add(key)
        return [self._output(name, values[name]) for name in wanted if name in values]

    def _output(self, name: str, value: Any) -> Tensor:
        try:
            return Tensor(name, _as_array(value, self._datatypes[name]))
        except (TypeError, ValueError, OverflowError) as error:
            raise Refusal("OUTPUT_INVALID", f"output {name!r} is not a tensor: {error}") from None


def _finished(result: Any) -> Any:
    if not inspect.iscoroutine(result):
        return result
    import asyncio

    return asyncio.run(result)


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
    """The script's neighbours come first, as usual, unless a name such as ``select.py`` would hide a needed module."""
    name = os.path.basename(file).split(".")[0]
    hides_module = name in sys.modules or importlib.util.find_spec(name) is not None
    sys.path.insert(len(sys.path) if hides_module else 0, directory)
    spec = importlib.util.spec_from_file_location("smserve_step", file)
    if spec is None or spec.loader is None:
        raise Refusal("CONFIG_INVALID", f"{os.path.basename(file)} is not a Python file; its name must end in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, "run", None)):
        raise Refusal("HANDLER_INVALID", f"{os.path.basename(file)} has no function run; define it")
    return module
