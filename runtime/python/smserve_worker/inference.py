"""Requests and responses, both those that a model answers and those that it sends to other models."""

from __future__ import annotations

import json
from typing import Any, Iterable, Sequence

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonError, error_from_wire, error_to_wire
from smserve_worker.tensors import Tensor, checked_tensors, tensor_from_wire, tensor_to_wire


class InferenceResponse:
    """The outputs of one request, or its error."""

    def __init__(self, output_tensors: Sequence[Tensor] = (), error: TritonError | str | None = None) -> None:
        self._tensors = checked_tensors(output_tensors, "output_tensors")
        self._error = error if error is None or isinstance(error, TritonError) else TritonError(error)

    def output_tensors(self) -> list[Tensor]:
        return self._tensors

    def has_error(self) -> bool:
        return self._error is not None

    def error(self) -> TritonError | None:
        return self._error


class InferenceRequest:
    """A request to this model, or one that it builds in order to call another."""

    def __init__(
        self,
        request_id: str = "",
        correlation_id: int | str = 0,
        inputs: Sequence[Tensor] = (),
        requested_output_names: Iterable[str] = (),
        model_name: str = "",
        model_version: int = -1,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self._id = request_id
        self._correlation_id = correlation_id
        self._inputs = checked_tensors(inputs, "inputs")
        self._outputs = list(requested_output_names)
        self._model_name = model_name
        self._model_version = model_version
        self._parameters = parameters or {}

    def inputs(self) -> list[Tensor]:
        return self._inputs

    def requested_output_names(self) -> set[str]:
        return set(self._outputs)

    def request_id(self) -> str:
        return self._id

    def correlation_id(self) -> int | str:
        return self._correlation_id

    def parameters(self) -> str:
        """The request's parameters, as JSON text."""
        return json.dumps(self._parameters)

    def exec(self) -> InferenceResponse:
        """Calls the model that this request names. A failure is returned in the response, not raised."""
        part = {
            "id": self._id,
            "tensors": [tensor_to_wire(tensor) for tensor in self._inputs],
            "outputs": self._outputs,
            "parameters": self._parameters,
        }
        call: Message = {"execution": current.execution, "model": str(self._model_name), "parts": [part]}
        if int(self._model_version) >= 0:
            call["version"] = int(self._model_version)
        return response_from_wire(current.channel.call(call)["parts"][0])


def request_from_wire(part: Message) -> InferenceRequest:
    return InferenceRequest(
        request_id=part.get("id", ""),
        inputs=[tensor_from_wire(tensor) for tensor in part["tensors"]],
        requested_output_names=part["outputs"],
        parameters=part["parameters"],
    )


def response_from_wire(part: Message) -> InferenceResponse:
    error = error_from_wire(part["error"]) if "error" in part else None
    return InferenceResponse([tensor_from_wire(tensor) for tensor in part["tensors"]], error)


def response_to_wire(response: InferenceResponse) -> Message:
    error = response.error()
    if error is not None:
        return {"tensors": [], "error": error_to_wire(error)}
    return {"tensors": [tensor_to_wire(tensor) for tensor in response.output_tensors()]}
