"""Stands in for TorchServe's socket, to which the real ``send_intermediate_predict_response`` writes its messages."""

from __future__ import annotations

import io
from typing import Callable, Mapping, Tuple

from smserve_worker.errors import Refusal
from smserve_worker.handlers.chunks import ChunkSender, Headers

Caller = Tuple[ChunkSender, Callable[[], Headers]]


class IntermediateSocket:
    def __init__(self, callers: Mapping[str, Caller]) -> None:
        """``callers`` has the requests of the running batch, by their ids."""
        self._callers = callers

    def sendall(self, message: bytes) -> None:
        """Passes on each request's chunk. It raises once all callers have left, which is what stops the handler."""
        reader = _Reader(message)
        code, reason = reader.number(), reader.field() or b""
        if code >= 400:
            raise Refusal("MODEL_FAILED", f"it sent a chunk with the code {code}: {reason.decode()}")
        for request_id in iter(reader.field, None):
            # The content type, the status, its phrase and the headers are skipped, since the context has them too.
            reader.field(), reader.number(), reader.field()
            for _ in range(2 * reader.number()):
                reader.field()
            if request_id.decode() not in self._callers:
                raise Refusal("OUTPUT_INVALID", "it sent a chunk for a request that is over; pass context.request_ids")
            sender, headers_of = self._callers[request_id.decode()]
            sender.send(reader.field() or b"", headers_of)
        if all(sender.is_cancelled for sender, _ in self._callers.values()):
            raise Refusal("CANCELLED", "the caller has gone")


class _Reader:
    def __init__(self, message: bytes) -> None:
        self._read = io.BytesIO(message).read

    def number(self) -> int:
        return int.from_bytes(self._read(4), "big", signed=True)

    def field(self) -> bytes | None:
        """Reads bytes that are led by their length. A length of -1 ends the message."""
        size = self.number()
        return None if size < 0 else self._read(size)
