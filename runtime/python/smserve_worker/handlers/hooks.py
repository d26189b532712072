"""Runs ``model_fn``, ``input_fn`` and the related hooks. Each container that has them supplies its own defaults."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from typing import Any, Callable

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.failures import report
from smserve_worker.handlers.chunks import ChunkSender, respond_in_turn
from smserve_worker.handlers.exchange import CSV, JSON, Request, request_of
from smserve_worker.handlers.joining import Joiner, predict_together
from smserve_worker.handlers.script import import_script
from smserve_worker.handlers.streams import Stream, as_stream
from smserve_worker.handlers.torch_context import Context, RequestProcessor
from smserve_worker.handlers.torch_results import chooses_status, failure_with_status, response_from_result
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

_REQUEST_HOOKS = ("input_fn", "predict_fn", "output_fn", "transform_fn")

#: No request can be to blame for these, whichever hook raises them.
_SERVER_FAULTS = (NameError, ImportError, MemoryError, SystemError)
_SERVER_FAULT_TEXT = re.compile(r"CUDA|cuDNN|out of memory|ffmpeg was not found")


class HookModel(Model):
    """A subclass has the default hooks as methods. The script's functions replace them one by one."""

    def __init__(self, spec: Message) -> None:
        self._spec, self._context = spec, Context(spec)
        self._gpu: int | None = self._context.system_properties["gpu_id"]
        self._is_multi_model = False
        script = import_script(spec)
        self._own = {name: self._bound(name, getattr(script, name)) for name in _PARAMETERS if hasattr(script, name)}
        # A script that says plain "cuda" would otherwise put every worker on the first GPU.
        if self._gpu and "torch" in sys.modules and sys.modules["torch"].cuda.is_available():
            sys.modules["torch"].cuda.set_device(self._gpu)

        directory = self._context.system_properties["model_dir"] = self._model_directory()
        if "pre_model_fn" in self._own:
            self._own["pre_model_fn"](directory)
        self._model = self._own["model_fn"](directory) if "model_fn" in self._own else self.model_fn(directory)
        if "model_warmup_fn" in self._own:
            self._own["model_warmup_fn"](directory, self._model)
        self._joiner = None if any(hook in self._own for hook in _REQUEST_HOOKS) else self._make_joiner()
        self.grouping = self._joiner.grouping if self._joiner else None

    def model_fn(self, model_dir: str) -> Any:
        raise NotImplementedError

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        raise NotImplementedError

    def predict_fn(self, data: Any, model: Any) -> Any:
        raise NotImplementedError

    def output_fn(self, prediction: Any, accept: str) -> Any:
        raise NotImplementedError

    def transform_fn(self, model: Any, body: Any, content_type: str | None, accept: str) -> Any:
        data = self._call("input_fn", body, content_type)
        prediction = self._call("predict_fn", data, model)
        if "output_fn" not in self._own and as_stream(prediction):
            return prediction
        return self._call("output_fn", prediction, accept)

    def execute(self, parts: list[Message]) -> list[Message]:
        if not self._joiner or len(parts) == 1:
            return respond_in_turn(parts, self._respond)
        predictions = predict_together(self._joiner, parts, lambda part: self._body_of(request_of(part)))
        return respond_in_turn(parts, lambda sender: self._respond(sender, predictions.get(sender.key)))

    def _make_joiner(self) -> Joiner | None:
        """Returns the means to run several requests in one call, if the model keeps them apart."""
        return None

    def _model_directory(self) -> str:
        return str(self._context.system_properties["model_dir"])

    def _default_accept(self) -> str:
        return str(self._spec["handler"]["defaultAccept"])

    def _content_type_of(self, request: Request) -> str | None:
        return request.headers.get("content-type")

    def _raw_body(self, body: bytes) -> bytes | bytearray:
        return bytearray(body)

    def _response_from(self, result: Any, accept: str) -> Message:
        result, response_type = result[:2] if isinstance(result, tuple) else (result, accept)
        return response_from_result(result, self._context.request_processor[0], str(response_type))

    def _blames_caller(self, hook: str, error: Exception) -> bool:
        """Whether an exception in a hook is taken for a mistake in the request, so that its status is a 4xx."""
        return False

    def _body_of(self, request: Request) -> tuple[Any, str | None]:
        """Returns the body and its content type, as ``input_fn`` takes them."""
        content_type = self._content_type_of(request)
        try:
            return request.body.decode() if content_type in (JSON, CSV) else self._raw_body(request.body), content_type
        except UnicodeDecodeError as error:
            raise Refusal("REQUEST_MALFORMED", f"a body of type {content_type} must be UTF-8 ({error})") from None

    def _respond(self, sender: ChunkSender, prediction: Any = None) -> Message:
        """A request that has run together with others has its ``prediction`` already."""
        request = sender.request
        self._is_multi_model = ":archive" in request.headers
        accept = request.headers.get("accept")
        accept = accept if accept and accept != "*/*" else self._default_accept()
        if prediction is not None:
            # None of the user's code will see this context, so it needs neither the headers nor an id.
            self._context.request_processor = [RequestProcessor({})]
            return self._response_from(self._call("output_fn", prediction, accept), accept)
        self._context.begin([sender])
        body, content_type = self._body_of(request)
        transform = (
            (lambda *given: self._call("transform_fn", *given)) if "transform_fn" in self._own else self.transform_fn
        )
        try:
            result = transform(self._model, body, content_type, accept)
        except Exception as error:
            return failure_with_status(error)
        streamed = as_stream(result)
        return self._stream(sender, *streamed) if streamed else self._response_from(result, accept)

    def _stream(self, sender: ChunkSender, items: Any, content_type: str | None) -> Message:
        hook = next((name for name in ("transform_fn", "output_fn") if name in self._own), "predict_fn")
        accept = None if hook == "predict_fn" else sender.request.headers.get("accept")
        headers_of = functools.partial(self._context.request_processor[0].response_head, content_type)
        return Stream(
            items, sender, headers_of, accept, lambda error: failure_with_status(self._judged(hook, error))
        ).run()

    def _call(self, hook: str, *arguments: Any) -> Any:
        try:
            return (self._own.get(hook) or getattr(self, hook))(*arguments)
        except Exception as error:
            judged = self._judged(hook, error)
            if judged is error:
                raise
            raise judged from None

    def _judged(self, hook: str, error: Exception) -> Exception:
        """Returns a hook's exception, or a refusal in its place if the request is to blame."""
        is_decided = isinstance(error, (Refusal, *_SERVER_FAULTS)) or chooses_status(error)
        if is_decided or _SERVER_FAULT_TEXT.search(str(error)) or not self._blames_caller(hook, error):
            return error
        return Refusal(
            "ACCEPT_UNSUPPORTED" if hook == "output_fn" else "MODEL_REJECTED_INPUT", report(error)["message"]
        )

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


def names_media_type(error: Exception) -> bool:
    """Whether a script's exception is its way of refusing a content type, since scripts have no class for that."""
    return bool(re.search(r"accept|content.?type|\b(application|text|image|audio)/\w", str(error), re.IGNORECASE))


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
