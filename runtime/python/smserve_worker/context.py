"""What ``pb_utils`` needs to know of the worker around it. A process runs one model, so this is global."""

from __future__ import annotations

from smserve_worker.channel import Channel


class Context:
    channel: Channel
    model_directory: str = ""


current = Context()
