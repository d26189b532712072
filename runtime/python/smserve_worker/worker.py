"""The worker's main loop, which runs the front process's commands one at a time."""

from __future__ import annotations

import contextlib
import glob
import importlib
import os
import resource
import signal
import socket
import sys
import time

from smserve_worker.channel import Channel, ChannelClosed, Message
from smserve_worker.child_channel import ChildChannel
from smserve_worker.context import current
from smserve_worker.cuda_health import CudaHealth
from smserve_worker.failures import report
from smserve_worker.model import Model
from smserve_worker.mounted_folder import redirect_imports
from smserve_worker.shared_memory import SHARED_MEMORY_FD, read_shared, write_shared
from smserve_worker.torch_pickles import whole_models_allowed

_CHANNEL_FD = 3


class Worker:
    _model: Model

    def perform(self, command: Message) -> Message:
        if "startBy" in command and time.time() * 1000 > command["startBy"]:
            return {"isLate": True}
        if command["kind"] == "load":
            # Only this model's adapter is imported, since each one imports its framework.
            adapter = command["spec"]["adapter"]
            module = importlib.import_module(f"smserve_worker.{adapter['module']}")
            redirect_imports()
            with whole_models_allowed(command["spec"]["modelDirectory"]):
                self._model = getattr(module, adapter["className"])(command["spec"])
            return {
                "config": self._model.config,
                "signature": self._model.signature,
                "checksReadiness": self._model.checks_readiness,
                "grouping": self._model.grouping,
                "openedGpu": _has_opened_gpu(),
                "residentBytes": _resident_bytes(),
            }
        if command["kind"] == "execute":
            started = time.perf_counter_ns()
            if "unread" in command:
                read_shared(command["unread"])
            current.batch = command
            try:
                parts = self._model.execute(command["parts"])
            finally:
                current.batch = None
            if "room" in command:
                write_shared(parts, *command["room"])
            return {"parts": parts, "microseconds": (time.perf_counter_ns() - started) // 1000}
        if command["kind"] == "ready":
            return {"value": self._model.is_ready()}
        self._model.unload()
        return {}


def main() -> None:
    # A shutdown signal to the whole container may reach this worker too, which must still finish its requests.
    # A handler, unlike SIG_IGN, is not passed on to programs that the model starts.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    os.register_at_fork(after_in_child=_become_child)
    for descriptor in (_CHANNEL_FD, SHARED_MEMORY_FD):
        with contextlib.suppress(OSError):
            os.set_inheritable(descriptor, False)
    channel = current.channel = Channel(socket.socket(fileno=_CHANNEL_FD))
    worker, cuda = Worker(), CudaHealth()
    # Every model needs NumPy, so a spare worker imports it while it is still waiting for a model.
    with contextlib.suppress(Exception):
        importlib.import_module("smserve_worker.triton_model")
    with contextlib.suppress(ChannelClosed):
        while True:
            command = channel.next_command()
            try:
                reply = worker.perform(command)
            except Exception as error:
                reply = {"error": report(error, "LOAD_FAILED" if command["kind"] == "load" else "MODEL_FAILED")}
            if command["kind"] == "execute":
                reply.update(cuda.report())
            reply["kind"], reply["id"] = "reply", command["id"]
            channel.send(reply)
            # CUDA is now unusable. The front process kills this worker, and resends its queued commands to another.
            while "cudaError" in reply:
                channel.next_command()
    # Threads that the model left running would keep the process alive after the front process has exited.
    os._exit(0)


def _become_child() -> None:
    # A forked child, as in a multiprocessing pool, must still be able to be terminated.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    current.channel = ChildChannel(current.channel)
    current.batch = None


def _has_opened_gpu() -> bool:
    return any(os.path.realpath(link).startswith("/dev/nvidia") for link in glob.glob("/proc/self/fd/*"))


def _resident_bytes() -> int:
    try:
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * resource.getpagesize()
    except OSError:
        # Without /proc, peak memory is the closest measure. macOS reports it in bytes, and other systems in KiB.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024
