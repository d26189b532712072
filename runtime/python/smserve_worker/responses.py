"""Inference responses, the sender that streams them out, and the iterator over another model's stream."""

from __future__ import annotations

import json
import threading
from typing import Any, Sequence

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonError, TritonModelException, error_from_wire, error_to_wire
from smserve_worker.parameters import parameters_from_wire, parameters_to_wire
from smserve_worker.tensors import Tensor, checked_tensors, tensor_from_wire, tensor_to_wire

COMPLETE_FINAL = 1


class InferenceResponse:
    """The outputs of one request, or its error."""

    def __init__(
        self,
        output_tensors: Sequence[Tensor] = (),
        error: TritonError | str | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self._tensors = checked_tensors(output_tensors, "output_tensors")
        self._error = error if error is None or isinstance(error, TritonError) else TritonError(error)
        self._parameters = parameters_to_wire(parameters)

    def output_tensors(self) -> list[Tensor]:
        return self._tensors

    def has_error(self) -> bool:
        return self._error is not None

    def error(self) -> TritonError | None:
        return self._error

    def parameters(self) -> str:
        """The response's parameters, as JSON text."""
        return json.dumps(parameters_from_wire(self._parameters))


def response_from_wire(part: Message) -> InferenceResponse:
    error = error_from_wire(part["error"]) if "error" in part else None
    parameters = parameters_from_wire(part.get("parameters", {}))
    return InferenceResponse([tensor_from_wire(tensor) for tensor in part["tensors"]], error, parameters)


def response_to_wire(response: InferenceResponse) -> Message:
    if not isinstance(response, InferenceResponse):
        raise TritonModelException(f"a response must be a pb_utils.InferenceResponse, got {type(response).__name__}")
    if response._error is not None:
        return {"tensors": [], "error": error_to_wire(response._error)}
    return {"tensors": list(map(tensor_to_wire, response._tensors)), "parameters": response._parameters}


class InferenceResponseSender:
    """Sends the responses to one request, from any thread, even after ``execute`` has returned."""

    def __init__(self, key: int, is_decoupled: bool) -> None:
        self._key = key
        self._is_decoupled = is_decoupled
        self._lock = threading.Lock()
        self._has_responded = False
        self._is_closed = False

    def send(self, response: InferenceResponse | None = None, flags: int = 0) -> None:
        if flags not in (0, COMPLETE_FINAL):
            raise TritonModelException(f"send() takes the flags 0 or TRITONSERVER_RESPONSE_COMPLETE_FINAL, got {flags}")
        if response is None and not flags:
            raise TritonModelException("send() needs a response, or the flag TRITONSERVER_RESPONSE_COMPLETE_FINAL")
        parts = [] if response is None else [response_to_wire(response)]
        with self._lock:
            if self._is_closed:
                raise TritonModelException("send() was called after the final flag had been sent")
            if not self._is_decoupled and self._has_responded == bool(parts):
                raise TritonModelException("a model that is not decoupled must send exactly one response")
            self._has_responded = self._has_responded or bool(parts)
            self._is_closed = bool(flags)
            # A model that is not decoupled sends one response, so that one is final even without the flag.
            final = self._is_closed or not self._is_decoupled
            current.channel.send({"kind": "delivery", "key": self._key, "final": final, "parts": parts})

    def is_cancelled(self) -> bool:
        """Whether the client has stopped waiting for responses to the request."""
        return not self._is_closed and bool(current.channel.ask({"kind": "isCancelled", "key": self._key})["value"])


class ResponseIterator:
    """Iterates over the responses to a BLS request that was made with ``decoupled=True``."""

    def __init__(self, call_id: int) -> None:
        self._call_id = call_id
        self._is_done = False
        self._responses: list[InferenceResponse] = []
        self._position = 0

    def __iter__(self) -> ResponseIterator:
        # As in Triton, a stream that has ended can be read again.
        if self._is_done and self._position == len(self._responses):
            self._position = 0
        return self

    def __next__(self) -> InferenceResponse:
        if self._position == len(self._responses) and not self._is_done:
            reply = current.channel.next_reply(self._call_id)
            self._is_done = not reply.get("more")
            self._responses.extend(response_from_wire(part) for part in reply["parts"])
        if self._position == len(self._responses):
            raise StopIteration
        self._position += 1
        return self._responses[self._position - 1]

    def cancel(self) -> None:
        if not self._is_done:
            current.channel.send({"kind": "cancel", "id": self._call_id})

    def __del__(self) -> None:
        # No message is sent from here: this can run while the channel's locks are held.
        current.channel.forget(self._call_id)
