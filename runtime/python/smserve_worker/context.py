"""What ``pb_utils`` needs to know of the worker around it. A process runs one model, so this is global."""

from __future__ import annotations

from smserve_worker.channel import Channel


class Context:
    channel: Channel
    model_directory: str = ""
    #: The folder under which all code is the user's.
    code_directory: str | None = None


current = Context()
