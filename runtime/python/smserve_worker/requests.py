"""Inference requests: those that a model receives, and those that it sends to other models (BLS)."""

from __future__ import annotations

import json
import threading
from typing import TYPE_CHECKING, Any, Awaitable, Iterable, NamedTuple, Sequence, overload

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonModelException
from smserve_worker.parameters import parameters_from_wire, parameters_to_wire
from smserve_worker.responses import InferenceResponse, InferenceResponseSender, ResponseIterator, response_from_wire
from smserve_worker.shared_memory import read_shared, write_shared
from smserve_worker.tensors import Tensor, checked_tensors, tensor_from_wire, tensor_to_wire

# Python 3.7 lacks this, and only annotations use it.
if TYPE_CHECKING:
    from typing import Literal

SEQUENCE_START, SEQUENCE_END = 1, 2
RELEASE_ALL, RELEASE_RESCHEDULE = 1, 2


class PreferredMemory(NamedTuple):
    """The preferred location of a BLS request's outputs. It has no effect: outputs are always in main memory."""

    preferred_memory_type: int
    preferred_device_id: int = 0


class InferenceTrace:
    """Requests are not traced here, which a model sees as a trace with no context."""

    def get_context(self) -> str | None:
        return None


class InferenceRequest:
    """A request to this model, or one that it builds in order to call another."""

    _id = _model_name = ""
    _correlation_id: int | str = 0
    _model_version = -1
    _flags = _timeout = 0
    #: The front process's id for an incoming request. It is None for a request that the model built.
    _key: int | None = None
    _is_decoupled = _sender_was_taken = False
    _sender: InferenceResponseSender | None = None
    _release_flags = RELEASE_ALL

    def __init__(
        self,
        request_id: str = "",
        correlation_id: int | str = 0,
        inputs: Sequence[Tensor] = (),
        requested_output_names: Iterable[str] = (),
        model_name: str = "",
        model_version: int = -1,
        flags: int = 0,
        timeout: int = 0,
        preferred_memory: PreferredMemory | None = None,
        trace: InferenceTrace | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self._id = request_id
        self._correlation_id = correlation_id
        self._inputs = checked_tensors(inputs, "inputs")
        self._outputs = list(requested_output_names)
        if isinstance(requested_output_names, str) or not all(isinstance(name, str) and name for name in self._outputs):
            raise TritonModelException(
                f"requested_output_names must be a list of names, got {requested_output_names!r}"
            )
        self._model_name = model_name
        self._model_version = int(model_version)
        self._flags = flags
        self._timeout = int(timeout)
        self._parameters = parameters_to_wire(parameters)

    def inputs(self) -> list[Tensor]:
        return self._inputs

    def requested_output_names(self) -> set[str]:
        return set(self._outputs)

    def request_id(self) -> str:
        return self._id

    def correlation_id(self) -> int | str:
        return self._correlation_id

    def flags(self) -> int:
        return self._flags

    def set_flags(self, flags: int) -> None:
        self._flags = flags

    def set_release_flags(self, flags: int) -> None:
        self._release_flags = flags

    def timeout(self) -> int:
        return self._timeout

    def parameters(self) -> str:
        """The request's parameters, as JSON text."""
        return json.dumps(parameters_from_wire(self._parameters))

    def trace(self) -> InferenceTrace:
        return InferenceTrace()

    def is_cancelled(self) -> bool:
        return self._key is not None and self._own_sender().is_cancelled()

    def get_response_sender(self) -> InferenceResponseSender:
        sender = self._own_sender()
        self._sender_was_taken = True
        return sender

    def _own_sender(self) -> InferenceResponseSender:
        if self._key is None:
            raise TritonModelException("only a request that was given to execute() has a response sender")
        # Few models use a sender, so it is created lazily. With setdefault, two racing threads get the same one.
        sender: InferenceResponseSender = self._sender or vars(self).setdefault(
            "_sender", InferenceResponseSender(self._key, self._is_decoupled)
        )
        return sender

    @overload
    def exec(self, decoupled: Literal[False] = False) -> InferenceResponse: ...
    @overload
    def exec(self, decoupled: Literal[True]) -> ResponseIterator: ...
    def exec(self, decoupled: bool = False) -> InferenceResponse | ResponseIterator:
        """Calls the model that this request names. A failure is returned in the response, not raised."""
        if decoupled:
            return ResponseIterator(self._start_call(streams=True))
        # Any other thread's call could overlap this one's, or outlive the batch and so its shared memory.
        batch = current.batch if threading.current_thread() is threading.main_thread() else None
        response = _await_response(self._start_call(streams=False, batch=batch))
        if batch and response.has_error():
            # A model that ran out of time may not have read its inputs yet.
            batch.pop("room", None)
        return response

    @overload
    def async_exec(self, decoupled: Literal[False] = False) -> Awaitable[InferenceResponse]: ...
    @overload
    def async_exec(self, decoupled: Literal[True]) -> Awaitable[ResponseIterator]: ...
    def async_exec(self, decoupled: bool = False) -> Awaitable[InferenceResponse | ResponseIterator]:
        """Like ``exec``, with a future for the result. The call starts at once."""
        import asyncio  # It is imported here because it is slow to import, and few models need it.

        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            raise TritonModelException("async_exec() needs a running event loop; use it in async def execute") from None
        call_id = self._start_call(decoupled)
        return loop.run_in_executor(None, lambda: ResponseIterator(call_id) if decoupled else _await_response(call_id))

    def _start_call(self, streams: bool, batch: Message | None = None) -> int:
        part: Message = {
            "id": self._id,
            "tensors": [tensor_to_wire(tensor) for tensor in self._inputs],
            "outputs": self._outputs,
            "parameters": self._parameters,
            "timeoutMicroseconds": self._timeout,
        }
        if self._correlation_id or self._flags:
            part["sequence"] = {
                "id": str(self._correlation_id or ""),
                "idIsText": isinstance(self._correlation_id, str),
                "start": bool(self._flags & SEQUENCE_START),
                "end": bool(self._flags & SEQUENCE_END),
            }
        name = self._model_name.decode() if isinstance(self._model_name, bytes) else str(self._model_name)
        call: Message = {"kind": "call", "model": name, "streams": bool(streams), "parts": [part]}
        if self._model_version >= 0:
            call["version"] = self._model_version
        if batch:
            call["batch"] = batch["id"]
            if "room" in batch:
                write_shared([part], *batch["room"])
        return current.channel.start(call)


def _await_response(call_id: int) -> InferenceResponse:
    reply = current.channel.next_reply(call_id)
    read_shared(reply.get("unread", []))
    return response_from_wire(reply["parts"][0])


def request_from_wire(part: Message, is_decoupled: bool) -> InferenceRequest:
    """Builds an incoming request. It skips the constructor, because the front process has already validated it."""
    request = InferenceRequest.__new__(InferenceRequest)
    request._inputs = list(map(tensor_from_wire, part["tensors"]))
    request._outputs, request._parameters = part["outputs"], part["parameters"]
    request._key, request._is_decoupled = part["key"], is_decoupled
    request._id, request._timeout = part.get("id", ""), part.get("timeoutMicroseconds", 0)
    if "sequence" in part:
        mark = part["sequence"]
        request._correlation_id = mark["id"] if mark["idIsText"] else int(mark["id"] or 0)
        request._flags = (SEQUENCE_START if mark["start"] else 0) | (SEQUENCE_END if mark["end"] else 0)
    return request
