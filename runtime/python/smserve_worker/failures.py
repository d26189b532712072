"""Turns an exception in a model's code into a log record and a message for the caller."""

from __future__ import annotations

import os
import traceback

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.logger import Logger

_OWN_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def report(error: BaseException, code: str = "MODEL_FAILED") -> Message:
    """Logs the traceback, and returns the error with its place in the model's own code."""
    Logger.log_error("".join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip())
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(os.path.dirname(current.model_directory))
        and not frame.filename.startswith(_OWN_DIRECTORY)
    ]
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    hint = "; list its package in a requirements.txt beside model.py" if isinstance(error, ModuleNotFoundError) else ""
    return {"code": code, "message": f"{type(error).__name__}: {error}{place}{hint}"}
