"""How a process that a model has started, as with ``multiprocessing``, reaches the front process."""

from __future__ import annotations

import json
import os

from smserve_worker.channel import Channel, Message
from smserve_worker.errors import TritonModelException


class ChildChannel(Channel):
    """Writes logs and metrics to stderr as marked lines, since two processes could mix their frames."""

    #: Even when escaped, a line this long is written in one piece, whichever other processes write at the same time.
    max_log_length = 2500

    def __init__(self, inherited: Channel | None = None) -> None:
        self._inherited = inherited

    def send(self, message: Message) -> None:
        if message["kind"] in ("log", "metric"):
            os.write(2, f"\n{os.environ.get('SMSERVE_WORKER_MARK', '')}{json.dumps(message)}\n".encode())
        elif self._inherited is None:
            raise _only_in_worker()
        else:
            # A forked child's responses must keep their order with those of its parent, so they take the same way.
            self._inherited.send(message)

    def start(self, message: Message) -> int:
        raise _only_in_worker()

    def forget(self, call_id: int) -> None:
        """A child has made no call, so it has no replies to discard."""


def _only_in_worker() -> TritonModelException:
    return TritonModelException(
        "a child process cannot wait for the server, as this call must; make it from the worker or a thread"
    )
