"""Reads and writes the large tensors that lie in shared memory. ``tensors/shared-memory.ts`` describes it."""

from __future__ import annotations

import contextlib
import os

from smserve_worker.channel import Message

SHARED_MEMORY_FD = 4

#: The front process has the same limit.
_MIN_SHARED_BYTES = 2**15


def read_shared(tensors: list[Message]) -> None:
    """Each tensor gets memory of its own, because a model may keep its inputs or write to them."""
    for tensor in tensors:
        view = tensor["bytes"] = memoryview(bytearray(sum(length for _, length in tensor["at"])))
        for offset, length in tensor["at"]:
            if os.preadv(SHARED_MEMORY_FD, [view[:length]], offset) < length:
                raise OSError("a tensor is missing from shared memory")
            view = view[length:]


def write_shared(parts: list[Message], offset: int, room_bytes: int) -> None:
    """Moves the large tensors into the room, one right after another, if all of them fit."""
    large = [tensor for part in parts for tensor in part["tensors"] if len(tensor["bytes"]) >= _MIN_SHARED_BYTES]
    if sum(len(tensor["bytes"]) for tensor in large) > room_bytes:
        return
    # If something else has filled /dev/shm, the tensors that are left travel inside the message.
    with contextlib.suppress(OSError):
        for tensor in large:
            length = len(tensor["bytes"])
            if os.pwrite(SHARED_MEMORY_FD, tensor["bytes"], offset) < length:
                return
            tensor["at"], tensor["bytes"] = [[offset, length]], b""
            offset += length
