"""Makes workers as copies of this process. ``workers/fork-server.ts`` is the other side."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import re
import signal
import socket
import struct
import sys

_CONTROL_FD = 3
#: A worker's connections arrive in this order: stdout, stderr and its channel.
_WORKER_FDS = (1, 2, 3)
_CREDENTIALS = struct.Struct("3i")

#: Code that does one of these may mean to decide how a library is imported, and so must run before that.
_PREPARES_IMPORTS = re.compile(
    rb"environ(\[[^]]*\])?\s*\|?=[^=]|environ\.(setdefault|update|pop)|putenv|dotenv"
    rb"|sys\.(path|modules)|from sys import|addsitedir|pip\b"
)
#: Reading more folders than this would take longer than the imports that it could save.
_MAX_FOLDERS = 50


def serve_forks(address: str, adapter: str, *libraries: str) -> None:
    """Returns only in a new worker. The server exits if it cannot fork safely, and workers are then spawned."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    preloaded = _preload(adapter, libraries)
    if len(os.listdir("/proc/self/task")) > 1:
        os._exit(1)
    # The collector would otherwise write to every object in every worker, and so copy the pages that they share.
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as listener, open(_CONTROL_FD, "rb", closefd=False) as requests:
        listener.bind(f"\0{address}")
        listener.listen()
        signal.signal(signal.SIGCHLD, lambda *_: _report_exits())
        _report(kind="ready")
        for line in requests:
            connections = [_accept(listener) for _ in _WORKER_FDS]
            if os.fork() == 0:
                _become_worker(connections)
                _start_afresh_if_needed(json.loads(line), preloaded)
                return
            for connection in connections:
                connection.close()
    os._exit(0)


def _preload(adapter: str, libraries: tuple[str, ...]) -> set[str]:
    """Returns the names of the modules that a spawned worker would not have before it imports the model's code."""
    for name in ("triton_model", adapter):
        importlib.import_module(f"smserve_worker.{name}")
    usual = set(sys.modules)
    with contextlib.suppress(ModuleNotFoundError):
        for name in libraries:
            importlib.import_module(name)
    return set(sys.modules) - usual


def _accept(listener: socket.socket) -> socket.socket:
    """Any user of the machine can connect to an abstract address."""
    while True:
        connection = listener.accept()[0]
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(credentials)[1] == os.geteuid():
            return connection
        connection.close()


def _become_worker(connections: list[socket.socket]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    _report(kind="started", pid=os.getpid())
    for connection, descriptor in zip(connections, _WORKER_FDS):
        os.dup2(connection.fileno(), descriptor)
        connection.close()
    del sys.argv[1:]
    # Python reseeds its own generator after a fork, but every worker would draw the same numbers from NumPy's.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def _start_afresh_if_needed(folders: list[str], preloaded: set[str]) -> None:
    if preloaded and any(_could_tell(folder, preloaded) for folder in folders):
        os.execv(sys.executable, [sys.executable, *sys.argv])


def _could_tell(folder: str, preloaded: set[str]) -> bool:
    """Whether the code in a folder has its own version of a preloaded module, or prepares for an import."""
    for index, (path, folders, files) in enumerate(os.walk(folder, followlinks=True)):
        if index == _MAX_FOLDERS or (index == 0 and any(name.split(".")[0] in preloaded for name in folders + files)):
            return True
        for name in (each for each in files if each.endswith(".py")):
            with contextlib.suppress(OSError), open(os.path.join(path, name), "rb") as source:
                if _PREPARES_IMPORTS.search(source.read()):
                    return True
    return False


def _report_exits() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            if os.WIFSIGNALED(status):
                names = {each.value: each.name for each in signal.Signals}
                _report(kind="ended", pid=pid, code=None, signal=names.get(os.WTERMSIG(status), "a signal"))
            else:
                _report(kind="ended", pid=pid, code=os.WEXITSTATUS(status), signal=None)


def _report(**report: object) -> None:
    os.write(_CONTROL_FD, f"{json.dumps(report)}\n".encode())
