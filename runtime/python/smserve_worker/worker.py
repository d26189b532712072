"""The worker's loop: it performs the front's commands, one at a time."""

from __future__ import annotations

import contextlib
import glob
import os
import resource
import signal
import socket
import sys
import traceback

from smserve_worker.channel import Channel, ChannelClosed, Message
from smserve_worker.context import current
from smserve_worker.logger import Logger
from smserve_worker.triton_model import TritonModel

_CHANNEL_FD = 3
_OWN_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class Worker:
    _model: TritonModel

    def perform(self, command: Message) -> Message:
        if command["kind"] == "load":
            self._model = TritonModel(command["spec"])
            return {"config": self._model.config, "openedGpu": _has_opened_gpu(), "residentBytes": _resident_bytes()}
        if command["kind"] == "execute":
            current.execution = command["id"]
            return {"parts": self._model.execute(command["parts"])}
        self._model.unload()
        return {}


def main() -> None:
    # Ctrl-C reaches the whole process group, and the front still needs this worker to finish the requests in flight.
    # A handler, unlike SIG_IGN, is not passed on to programs that the model starts.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    # A forked child, as in a multiprocessing pool, must still be able to be terminated.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    os.set_inheritable(_CHANNEL_FD, False)
    channel = current.channel = Channel(socket.socket(fileno=_CHANNEL_FD))
    worker = Worker()
    with contextlib.suppress(ChannelClosed):
        while True:
            command = channel.next_command()
            try:
                reply = worker.perform(command)
            except Exception as error:
                code = "LOAD_FAILED" if command["kind"] == "load" else "MODEL_FAILED"
                reply = {"error": {"code": code, "message": _report(error)}}
            channel.send({**reply, "kind": "reply", "id": command["id"]})


def _report(error: Exception) -> str:
    """Logs the traceback, and returns the error with its place in the model's own code."""
    Logger.log_error("".join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip())
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    own = [frame for frame in frames if frame.filename.startswith(os.path.dirname(current.model_directory))]
    own = [frame for frame in own if not frame.filename.startswith(_OWN_DIRECTORY)]
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    hint = "; list its package in a requirements.txt beside model.py" if isinstance(error, ModuleNotFoundError) else ""
    return f"{type(error).__name__}: {error}{place}{hint}"


def _has_opened_gpu() -> bool:
    return any(os.path.realpath(link).startswith("/dev/nvidia") for link in glob.glob("/proc/self/fd/*"))


def _resident_bytes() -> int:
    try:
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * resource.getpagesize()
    except OSError:
        # The peak is the nearest figure elsewhere. macOS gives it in bytes.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024
