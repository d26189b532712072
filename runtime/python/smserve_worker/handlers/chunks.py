"""Sends a response's body in chunks, as a handler makes them."""

from __future__ import annotations

from typing import Any, Callable, Dict

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.handlers.exchange import attempt, request_of, to_part

Headers = Dict[str, Any]

#: The outcome, in a batch's reply, of a request that has been dealt with by an earlier message.
_SETTLED: Message = {"tensors": [], "deferred": True}


class ChunkSender:
    """The way back to one request's caller. Another model takes one response, so for it the chunks are joined."""

    is_cancelled = False
    _headers: Headers | None = None

    def __init__(self, part: Message, on_stream: Callable[[], None] | None = None) -> None:
        self.request = request_of(part)
        self.key = part["key"]
        self._on_stream = on_stream
        self._held: list[bytes] = []

    @property
    def has_begun(self) -> bool:
        return self._headers is not None

    def announce(self) -> None:
        """Says that the response is a stream, and so may keep the worker for long."""
        on_stream, self._on_stream = self._on_stream, None
        if on_stream:
            on_stream()

    def send(self, content: bytes, headers_of: Callable[[], Headers]) -> None:
        """Sends a chunk, with the headers if it is the first, and updates ``is_cancelled``."""
        self.announce()
        if content and not self.is_cancelled:
            headers: Headers = {}
            if self._headers is None:
                headers = self._headers = headers_of()
            if ":streams" in self.request.headers:
                self._deliver(to_part(content, {**headers, ":more": True}), False)
            else:
                self._held.append(content)
        # Waiting for this answer also keeps a fast generator from flooding the front process.
        self.is_cancelled = bool(current.channel.ask({"kind": "isCancelled", "key": self.key})["value"])

    def finish(self, last: Message) -> Message:
        """Returns the request's outcome. After a chunk, ``last`` is the rest of the body, or breaks the stream."""
        if self._headers is None or "error" in last:
            return last
        content, status = last["tensors"][0]["bytes"], last["parameters"].get(":status", 200)
        if status >= 400 > self._headers[":status"]:
            message = f"it set the status {status} after its first chunk: {content[:2000].decode(errors='replace')}"
            return {"tensors": [], "error": {"code": "MODEL_FAILED", "message": message}}
        return to_part(b"".join([*self._held, content]), self._headers)

    def settle(self, outcome: Message) -> Message:
        """Sends an outcome ahead of the rest of its batch, and returns what stands for it in the batch's reply."""
        self._deliver(outcome, True)
        return _SETTLED

    def _deliver(self, part: Message, is_final: bool) -> None:
        current.channel.send({"kind": "delivery", "key": self.key, "final": is_final, "parts": [part]})


def respond_in_turn(parts: list[Message], respond: Callable[[ChunkSender], Message]) -> list[Message]:
    """Runs a batch for a script that takes one request at a time. A stream does not hold up the others.

    Such a script may keep a request's state in its model, so its generators are not interleaved. Instead, the requests
    behind a stream go back to the queue, for another worker.
    """
    if len(parts) == 1:
        only = ChunkSender(parts[0])
        return [only.finish(attempt(respond, only))]
    senders: list[ChunkSender] = []
    outcomes: list[Message] = []

    def make_way() -> None:
        outcomes[:] = [sender.settle(outcome) for sender, outcome in zip(senders, outcomes)]
        waiting = [part["key"] for part in parts[len(senders) :]]
        if waiting:
            current.channel.send({"kind": "handBack", "keys": waiting})
        remaining.clear()

    remaining = parts[::-1]
    while remaining:
        sender = ChunkSender(remaining.pop(), make_way)
        senders.append(sender)
        outcomes.append(sender.finish(attempt(respond, sender)))
    # The senders and make_way refer to each other, which would keep the bodies until the next garbage collection.
    senders.clear()
    return outcomes + [_SETTLED] * (len(parts) - len(outcomes))
