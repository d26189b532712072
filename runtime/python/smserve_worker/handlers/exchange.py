"""The wire format of HTTP requests and responses: the body is one tensor, and the headers are parameters."""

from __future__ import annotations

import json
from typing import Any, Callable, NamedTuple, Sequence

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.failures import report

JSON = "application/json"
NPY = "application/x-npy"
CSV = "text/csv"
CUSTOM_ATTRIBUTES = "x-amzn-sagemaker-custom-attributes"


class Request(NamedTuple):
    body: bytes
    #: Header names are in lower case. Those that begin with a colon are internal pseudo-headers, such as ":path".
    headers: dict[str, str]


def request_of(part: Message) -> Request:
    return Request(bytes(part["tensors"][0]["bytes"]), part["parameters"])


def to_part(body: str | bytes | bytearray, headers: dict[str, Any]) -> Message:
    content = body.encode() if isinstance(body, str) else body
    tensor = {"name": "body", "datatype": "UINT8", "shape": [1, len(content)], "bytes": content}
    return {"tensors": [tensor], "parameters": {name: value for name, value in headers.items() if value is not None}}


def make_response(body: str | bytes | bytearray, content_type: str | None, status: int = 200) -> Message:
    return to_part(body, {"content-type": None if content_type is None else str(content_type), ":status": int(status)})


def error_response(status: int, message: object) -> Message:
    """Builds an error response with a status that the model chose, in the same format as the server's errors."""
    code = "MODEL_REJECTED_INPUT" if status < 500 else "MODEL_FAILED"
    return make_response(json.dumps({"error": str(message), "code": code}), JSON, status)


def attempt(work: Callable[..., Message], *arguments: Any) -> Message:
    """Returns the response to one request, or its error, so that an exception does not fail the whole batch."""
    try:
        return work(*arguments)
    except Exception as error:
        return {"tensors": [], "error": report(error)}


def negotiate(accept: str, choices: Sequence[str], advice: str = "") -> str:
    """The first type in an Accept header that is one of ``choices``. A wildcard takes the first of those."""
    for media_type in media_types(accept):
        if media_type in choices or media_type == "*/*":
            return choices[0] if media_type == "*/*" else media_type
    raise Refusal("ACCEPT_UNSUPPORTED", f"Accept is {accept!r}; ask for one of {', '.join(choices)}{advice}")


def media_types(header: str | None) -> list[str]:
    """The types in a Content-Type or Accept header, without their parameters."""
    return [entry.split(";")[0].strip().lower() for entry in (header or "").split(",")]
