"""The socket to the front process. The frame format is described in ``workers/frames.ts``."""

from __future__ import annotations

import io
import itertools
import json
import socket
import struct
import threading
from collections import deque
from typing import Any, Dict

Message = Dict[str, Any]

_SIZES = struct.Struct("<II")
_ALIGNMENT = 8
_READ_BYTES = 2**16
_PADDINGS = [bytes(-size % _ALIGNMENT) for size in range(_ALIGNMENT)]
_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class ChannelClosed(BaseException):
    """The front process closed the socket. This is no ``Exception``, so that a model's ``except`` lets it through."""


class Channel:
    """A thread-safe message channel. The first thread to wait reads for all, so it needs no reader thread."""

    #: A longer text is logged as several records, because CloudWatch limits an event to 256 KB.
    max_log_length = 2**15

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        self._connection = connection
        self._reader = io.BufferedReader(io.FileIO(connection.fileno(), closefd=False), _READ_BYTES)
        self._sending = threading.Lock()
        self._state = threading.Lock()
        self._arrival = threading.Condition(self._state)
        self._waiting_threads = 0
        self._is_being_read = False
        self._commands: deque[Message] = deque()
        self._replies: dict[int, deque[Message]] = {}
        self._call_ids = itertools.count(1)

    def send(self, message: Message) -> None:
        """Sends one frame. Each tensor in the message's ``parts`` must have its data under the key ``bytes``."""
        pieces = [b"", b"", b""]
        for part in message.get("parts", ()):
            for tensor in part["tensors"]:
                content = tensor.pop("bytes")
                size = tensor["size"] = len(content)
                pieces += content, _PADDINGS[size % _ALIGNMENT]
        header = _encode(message).encode()
        pieces[1:3] = header, _PADDINGS[len(header) % _ALIGNMENT]
        pieces[0] = _SIZES.pack(len(header), sum(map(len, pieces)))
        frame = b"".join(pieces)
        with self._sending:
            try:
                self._connection.sendall(frame)
            except OSError as error:
                raise ChannelClosed from error

    def next_command(self) -> Message:
        return self._next_in(self._commands)

    def start(self, message: Message) -> int:
        """Sends a message that expects replies, and returns the id to pass to ``next_reply``."""
        call_id = next(self._call_ids)
        self._replies[call_id] = deque()
        self.send({**message, "id": call_id})
        return call_id

    def next_reply(self, call_id: int) -> Message:
        reply = self._next_in(self._replies[call_id])
        if not reply.get("more"):
            self.forget(call_id)
        return reply

    def forget(self, call_id: int) -> None:
        """Discards the replies to a call, including those that have not arrived yet."""
        self._replies.pop(call_id, None)

    def ask(self, message: Message) -> Message:
        return self.next_reply(self.start(message))

    def _next_in(self, queue: deque[Message]) -> Message:
        while True:
            with self._state:
                while self._is_being_read and not queue:
                    self._wait_for_arrival()
                if queue:
                    return queue.popleft()
                self._is_being_read = True
            message = None
            try:
                message = self._read_frame()
            finally:
                with self._state:
                    self._is_being_read = False
                    if self._waiting_threads:
                        self._arrival.notify_all()
                    if message is not None:
                        is_reply = message["kind"] == "reply"
                        (self._replies.get(message["id"], deque()) if is_reply else self._commands).append(message)
                    found = queue.popleft() if queue else None
            if found is not None:
                return found

    def _wait_for_arrival(self) -> None:
        self._waiting_threads += 1
        try:
            self._arrival.wait()
        finally:
            self._waiting_threads -= 1

    def _read_frame(self) -> Message:
        try:
            header_size, size = _SIZES.unpack(self._reader.read(_SIZES.size))
            frame = bytearray(size)
            if self._reader.readinto(frame) < size:
                raise ChannelClosed
        except (OSError, struct.error) as error:
            raise ChannelClosed from error
        message: Message = _decode(frame[:header_size].decode())[0]
        view = memoryview(frame)
        end = header_size
        for part in message.get("parts", ()):
            for tensor in part["tensors"]:
                start = end + -end % _ALIGNMENT
                end = start + tensor["size"]
                tensor["bytes"] = view[start:end]
                if "at" in tensor:
                    message.setdefault("unread", []).append(tensor)
        return message
