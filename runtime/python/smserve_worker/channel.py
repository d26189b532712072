"""The socket to the front. The frame format is described in ``workers/frames.ts``."""

from __future__ import annotations

import itertools
import json
import socket
import struct
import threading
from collections import deque
from typing import Any, Callable, Dict

Message = Dict[str, Any]

_SIZES = struct.Struct("<II")
_ALIGNMENT = 8
_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class ChannelClosed(BaseException):
    """The front has gone. Not an ``Exception``, so that a model's own handlers let it through."""


def _gap(size: int) -> int:
    return -size % _ALIGNMENT


class Channel:
    """Safe to use from several threads. Whichever waits first reads for all, so no thread is needed for reading."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        self._connection = connection
        self._reader = connection.makefile("rb")
        self._sending = threading.Lock()
        self._arrival = threading.Condition()
        self._is_being_read = False
        self._commands: deque[Message] = deque()
        self._replies: dict[int, deque[Message]] = {}
        self._call_ids = itertools.count(1)

    def send(self, message: Message) -> None:
        """Each tensor in ``parts`` has its content under ``bytes``."""
        contents = []
        for part in message.get("parts", ()):
            for tensor in part["tensors"]:
                contents.append(tensor.pop("bytes"))
                tensor["size"] = len(contents[-1])
        header = _encode(message).encode()
        pieces = [piece for content in (header, *contents) for piece in (content, bytes(_gap(len(content))))]
        frame = b"".join([_SIZES.pack(len(header), sum(map(len, pieces))), *pieces])
        with self._sending:
            try:
                self._connection.sendall(frame)
            except OSError as error:
                raise ChannelClosed from error

    def next_command(self) -> Message:
        return self._wait_for(lambda: self._commands.popleft() if self._commands else None)

    def start(self, message: Message) -> int:
        """Sends a message that will be replied to, and returns its id."""
        call_id = next(self._call_ids)
        self._replies[call_id] = deque()
        self.send({**message, "id": call_id})
        return call_id

    def next_reply(self, call_id: int) -> Message:
        replies = self._replies[call_id]
        reply = self._wait_for(lambda: replies.popleft() if replies else None)
        if not reply.get("more"):
            self.forget(call_id)
        return reply

    def forget(self, call_id: int) -> None:
        """Drops the replies to a call, and those still to come."""
        self._replies.pop(call_id, None)

    def ask(self, message: Message) -> Message:
        return self.next_reply(self.start(message))

    def _wait_for(self, take: Callable[[], Message | None]) -> Message:
        while True:
            with self._arrival:
                found = take()
                while found is None and self._is_being_read:
                    self._arrival.wait()
                    found = take()
                if found is not None:
                    return found
                self._is_being_read = True
            self._read_for_all()

    def _read_for_all(self) -> None:
        message = None
        try:
            message = self._read_frame()
        finally:
            with self._arrival:
                if message is not None and message["kind"] == "reply":
                    self._replies.get(message["id"], deque()).append(message)
                elif message is not None:
                    self._commands.append(message)
                self._is_being_read = False
                self._arrival.notify_all()

    def _read_frame(self) -> Message:
        header_size, size = _SIZES.unpack(self._read_exactly(_SIZES.size))
        frame = self._read_exactly(size)
        message: Message = _decode(frame[:header_size].decode())[0]
        offset = header_size + _gap(header_size)
        for part in message.get("parts", ()):
            for tensor in part["tensors"]:
                tensor["bytes"] = memoryview(frame)[offset : offset + tensor["size"]]
                offset += tensor["size"] + _gap(tensor["size"])
        return message

    def _read_exactly(self, size: int) -> bytearray:
        buffer = bytearray(size)
        try:
            if self._reader.readinto(buffer) == size:
                return buffer
        except OSError as error:
            raise ChannelClosed from error
        raise ChannelClosed
