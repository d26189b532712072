"""The errors of the worker and of ``pb_utils``, and their mapping to the server's error codes."""

from __future__ import annotations

from smserve_worker.channel import Message


class TritonModelException(Exception):
    """Raised by models, and by this API when it is misused."""

    def message(self) -> str:
        return str(self)


class Refusal(Exception):
    """An expected failure with one of the server's error codes. Its message explains it, so no traceback is logged."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class TritonError:
    """The failure of one request. It is a value to return in a response, not an exception."""

    UNKNOWN, INTERNAL, NOT_FOUND, INVALID_ARG, UNAVAILABLE, UNSUPPORTED, ALREADY_EXISTS, CANCELLED = range(8)

    def __init__(self, message: str, code: int = INTERNAL) -> None:
        self._message = str(message)
        self._code = code

    def message(self) -> str:
        return self._message

    def code(self) -> int:
        return self._code

    def __str__(self) -> str:
        return self._message


_FRONT_CODES = {
    TritonError.INTERNAL: "MODEL_FAILED",
    TritonError.NOT_FOUND: "MODEL_NOT_FOUND",
    TritonError.UNAVAILABLE: "MODEL_UNAVAILABLE",
    TritonError.UNSUPPORTED: "MODEL_UNSUPPORTED",
}
_TRITON_CODES = {
    400: TritonError.INVALID_ARG,
    404: TritonError.NOT_FOUND,
    499: TritonError.CANCELLED,
    501: TritonError.UNSUPPORTED,
    503: TritonError.UNAVAILABLE,
    504: TritonError.UNAVAILABLE,
}


def error_to_wire(error: TritonError) -> Message:
    return {"code": _FRONT_CODES.get(error.code(), "MODEL_REJECTED_INPUT"), "message": shorten(error.message())}


def shorten(text: str, max_length: int = 30_000) -> str:
    """Cuts the middle out of an error's text, which may quote a whole request."""
    half = max_length // 2
    left_out = len(text) - 2 * half
    return f"{text[:half]} [{left_out} characters left out] {text[-half:]}" if left_out > 0 else text


def error_from_wire(error: Message) -> TritonError:
    return TritonError(error["message"], _TRITON_CODES.get(error.get("status", 500), TritonError.INTERNAL))
