"""Runs ``model_fn``, ``input_fn`` and the related functions as SageMaker's PyTorch inference toolkit does."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Callable

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers import arrays
from smserve_worker.handlers.exchange import CSV, JSON, Request, attempt, request_of
from smserve_worker.handlers.script import import_script
from smserve_worker.handlers.torch_context import Context
from smserve_worker.handlers.torch_results import failure_with_status, is_tensor, response_from_result
from smserve_worker.logger import Logger
from smserve_worker.model import Model

_PARAMETERS = {
    "pre_model_fn": ("model_dir",),
    "model_fn": ("model_dir",),
    "model_warmup_fn": ("model_dir", "model"),
    "input_fn": ("input_data", "content_type"),
    "predict_fn": ("data", "model"),
    "output_fn": ("prediction", "accept"),
    "transform_fn": ("model", "input_data", "content_type", "accept"),
}


class ToolkitModel(Model):
    def __init__(self, spec: Message) -> None:
        self._context = Context(spec)
        self._default_accept = spec["handler"]["defaultAccept"]
        self._file = spec["file"]
        self._gpu = self._context.system_properties["gpu_id"]
        script = import_script(spec)
        self._functions: dict[str, Callable[..., Any]] = {
            "pre_model_fn": lambda *_: None,
            "model_fn": self._default_model_fn,
            "model_warmup_fn": lambda *_: None,
            "input_fn": self._default_input_fn,
            "predict_fn": self._default_predict_fn,
            "output_fn": arrays.encode,
            "transform_fn": self._default_transform_fn,
            **{name: self._bound(name, getattr(script, name)) for name in _PARAMETERS if hasattr(script, name)},
        }
        # A script that says plain "cuda" would otherwise put every worker on the first GPU.
        if self._gpu and "torch" in sys.modules and sys.modules["torch"].cuda.is_available():
            sys.modules["torch"].cuda.set_device(self._gpu)

        directory = self._context.system_properties["model_dir"]
        self._functions["pre_model_fn"](directory)
        self._model = self._functions["model_fn"](directory)
        self._functions["model_warmup_fn"](directory, self._model)
        if self._gpu is not None and "torch" in sys.modules and self._device() == "cpu":
            Logger.log_warn("this machine has a GPU that torch cannot use, so the model runs on the CPU")

    def execute(self, parts: list[Message]) -> list[Message]:
        return [attempt(self._respond, request_of(part)) for part in parts]

    def _respond(self, request: Request) -> Message:
        self._context.begin([request])
        content_type, accept = request.headers.get("content-type"), request.headers.get("accept")
        accept = accept if accept and accept != "*/*" else self._default_accept
        try:
            body = request.body.decode() if content_type in (JSON, CSV) else bytearray(request.body)
        except UnicodeDecodeError as error:
            raise Refusal("REQUEST_MALFORMED", f"a body of type {content_type} must be UTF-8 ({error})") from None
        try:
            result = self._functions["transform_fn"](self._model, body, content_type, accept)
        except Exception as error:
            return failure_with_status(error)
        result, response_type = result[:2] if isinstance(result, tuple) else (result, accept)
        return response_from_result(result, self._context.request_processor[0], str(response_type))

    def _bound(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that declares one parameter more than it is given also gets the context."""
        expected, signature = _PARAMETERS[name], inspect.signature(function)
        if len(signature.parameters) == len(expected) + 1 and _accepts(signature, len(expected) + 1):
            return lambda *arguments: function(*arguments, self._context)
        if _accepts(signature, len(expected)):
            return function
        raise Refusal(
            "HANDLER_INVALID",
            f"{name} takes {signature}, but must take ({', '.join(expected)}), with or without a context after",
        )

    def _device(self) -> str:
        return f"cuda:{self._gpu}" if self._gpu is not None and sys.modules["torch"].cuda.is_available() else "cpu"

    def _default_model_fn(self, _directory: str) -> Any:
        if not self._file:
            raise Refusal("HANDLER_INVALID", "the script has no model_fn, and the archive no model.pt; add one of them")
        from smserve_worker.engines.torch_loading import load_torchscript

        return load_torchscript(self._file, self._device(), "load it in a model_fn")

    def _default_input_fn(self, body: str | bytearray, content_type: str | None) -> Any:
        array = arrays.decode(body, content_type)
        # A script that does not import torch gets the NumPy array.
        if "torch" not in sys.modules:
            return array
        if array.dtype.kind not in "biufc":
            raise Refusal("INPUT_DATATYPE", f"a tensor cannot hold {array.dtype}; send numbers, or define input_fn")
        return sys.modules["torch"].from_numpy(array).to(self._device())

    def _default_predict_fn(self, data: Any, model: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(model, torch.nn.Module):
            return model(data) if callable(model) else model.predict(data)
        with torch.no_grad():
            return model.to(self._device()).eval()(data.to(self._device()) if is_tensor(data) else data)

    def _default_transform_fn(self, model: Any, body: str | bytearray, content_type: str | None, accept: str) -> Any:
        data = self._functions["input_fn"](body, content_type)
        return self._functions["output_fn"](self._functions["predict_fn"](data, model), accept)


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
