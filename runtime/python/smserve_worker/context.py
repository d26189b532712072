"""The worker state that ``pb_utils`` needs. A process runs only one model, so this can be global."""

from __future__ import annotations

from smserve_worker.channel import Channel, Message
from smserve_worker.child_channel import ChildChannel


class Context:
    #: The worker replaces this with its socket. A process that ``multiprocessing`` has spawned keeps it.
    channel: Channel = ChildChannel()
    #: The command whose batch the main thread is running.
    batch: Message | None = None
    model_directory: str = ""
    #: The folders of the user's code, which identify the user's frames in a traceback.
    code_directories: tuple[str, ...] = ()


current = Context()
