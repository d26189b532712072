"""Streams the items of a generator, or of any other iterator, that a handler has returned."""

from __future__ import annotations

import functools
import io
import threading
from typing import Any, Callable

from smserve_worker.channel import Message
from smserve_worker.failures import report
from smserve_worker.handlers.chunks import ChunkSender, Headers
from smserve_worker.handlers.exchange import JSON, attempt, media_types, to_part
from smserve_worker.handlers.torch_results import failure_with_status, to_json

_EVENTS = "text/event-stream"
_FILE_CHUNK_BYTES = 2**16
_END = object()
_per_thread = threading.local()


def is_stream(value: Any) -> bool:
    kind: type = type(value)
    return _is_iterator(kind)


@functools.lru_cache(maxsize=64)
def _is_iterator(kind: type) -> bool:
    """This is cached because every response asks, and looking for an attribute that a class lacks is slow."""
    # What has ``tolist`` is written as JSON, even if it can also be iterated.
    return (hasattr(kind, "__next__") or hasattr(kind, "__anext__")) and not hasattr(kind, "tolist")


def as_stream(result: Any) -> tuple[Any, str | None] | None:
    """Returns the iterator and its content type, if a hook's result is an iterator or a pair that begins with one."""
    if isinstance(result, tuple) and len(result) == 2 and is_stream(result[0]):
        return result[0], None if result[1] in (None, "*/*") else str(result[1])
    return (result, None) if is_stream(result) else None


class Stream:
    """One response that is made from an iterator's items. Text and bytes go as they are, and the rest as JSON."""

    def __init__(
        self,
        items: Any,
        sender: ChunkSender,
        headers_of: Callable[[], Headers],
        accept: str | None = None,
        on_early_error: Callable[[Exception], Message] = failure_with_status,
    ) -> None:
        """``headers_of`` is called late, since a generator's code only starts to run when an item is asked for.

        ``accept`` is the caller's header, if the script has seen it and so can be taken to honour it.
        """
        self._sender = sender
        self._items, self._headers_of, self._on_early_error = items, headers_of, on_early_error
        self._accept = accept if accept and "*" not in accept and "," not in accept else None
        self._headers: Headers | None = None

    def run(self) -> Message:
        """Sends every item, and returns what to finish the sender with."""
        self._sender.announce()
        while True:
            last = self.step()
            if last is not None:
                return last

    def step(self) -> Message | None:
        """Sends one item. Once the stream is over, returns what to finish the sender with."""
        try:
            item = self._next()
            if item is not _END:
                self._sender.send(self._encoded(item), lambda: self._headers_for(item))
                if not self._sender.is_cancelled:
                    return None
            last = to_part(b"", {**self._headers_for(""), ":status": self._headers_of()[":status"]})
        except Exception as error:
            is_early = not self._sender.has_begun
            last = attempt(self._on_early_error, error) if is_early else {"tensors": [], "error": report(error)}
        self._close()
        return last

    def _next(self) -> Any:
        if isinstance(self._items, (io.BufferedIOBase, io.RawIOBase)):
            # Iterating would cut a binary file at every byte that happens to be a line feed.
            return self._items.read(_FILE_CHUNK_BYTES) or _END
        if hasattr(self._items, "__next__"):
            return next(self._items, _END)
        try:
            return _wait_for(self._items.__anext__())
        except StopAsyncIteration:
            return _END

    def _close(self) -> None:
        try:
            if hasattr(self._items, "aclose"):
                _wait_for(self._items.aclose())
            elif hasattr(self._items, "close"):
                self._items.close()
        except Exception as error:
            # The response is already decided, so a failure to clean up can only be logged.
            report(error)

    def _encoded(self, item: Any) -> bytes:
        if isinstance(item, str):
            return item.encode()
        if isinstance(item, (bytes, bytearray, memoryview)):
            return bytes(item)
        text = to_json(item)
        is_event = media_types(self._headers_for(item)["content-type"])[0] == _EVENTS
        return (f"data: {text}\n\n" if is_event else f"{text}\n").encode()

    def _headers_for(self, first: Any) -> Headers:
        if self._headers is None:
            headers = self._headers_of()
            self._headers = {**headers, "content-type": headers.get("content-type") or self._type_for(first)}
        return self._headers

    def _type_for(self, first: Any) -> str:
        if isinstance(first, str):
            return self._accept or "text/plain; charset=utf-8"
        if isinstance(first, (bytes, bytearray, memoryview)):
            return self._accept or "application/octet-stream"
        return _EVENTS if media_types(self._accept)[0] == _EVENTS else f"{JSON}lines"


def interleave(senders: list[ChunkSender], results: list[Message | Stream]) -> list[Message]:
    """Finishes a batch that a handler took as a whole. Its streams take turns, and each ends as soon as it can."""
    if len(results) == 1 or not any(isinstance(result, Stream) for result in results):
        return [
            sender.finish(result.run() if isinstance(result, Stream) else result)
            for sender, result in zip(senders, results)
        ]
    outcomes: dict[int, Message] = {}
    while len(outcomes) < len(results):
        # Whole responses go first, so that they do not wait for any stream's first item.
        for index, result in sorted(enumerate(results), key=lambda entry: isinstance(entry[1], Stream)):
            if index not in outcomes:
                last = result.step() if isinstance(result, Stream) else result
                if last is not None:
                    outcomes[index] = senders[index].settle(senders[index].finish(last))
    return [outcomes[index] for index in range(len(results))]


def _wait_for(awaitable: Any) -> Any:
    if not hasattr(_per_thread, "coroutines"):
        from smserve_worker.coroutines import Coroutines

        _per_thread.coroutines = Coroutines(overlap=False)
    return _per_thread.coroutines.finish(awaitable)
