"""Turns an exception in a model's code into a log record and a message for the caller."""

from __future__ import annotations

import os
import re
import traceback

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import Refusal, shorten
from smserve_worker.logger import Logger
from smserve_worker.mounted_folder import hint_for

_OWN_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def report(error: BaseException, code: str = "MODEL_FAILED") -> Message:
    """Logs the traceback, and returns the error with its file and line in the model's own code."""
    if isinstance(error, Refusal):
        return {"code": error.code, "message": shorten(str(error))}
    trace = shorten("".join(traceback.format_exception(type(error), error, error.__traceback__)).rstrip())
    Logger.log_error(trace)
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(current.code_directories) and not frame.filename.startswith(_OWN_DIRECTORY)
    ]
    place = f" ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})" if own else ""
    # XGBoost appends its native frames to a message. They are in the log, and of no use to a caller.
    text = shorten(str(error).partition("\nStack trace:\n")[0])
    return {"code": code, "message": f"{type(error).__name__}: {text}{place}{_hint(error)}", "trace": trace}


def _hint(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        named = os.environ.get("SMSERVE_PYTHON")
        return (
            f"; install its package in {named}, which SMSERVE_PYTHON names"
            if named
            else "; list its package in a requirements.txt, or if it is your own module, put it beside the script"
        )
    if "ffmpeg was not found" in str(error):
        return "; install ffmpeg, or for an endpoint add it to the runtime's aptPackages"
    if "Soundfile is either not in the correct format" in str(error):
        return "; an M4A file must have its index first, which ffmpeg -i IN -c copy -movflags +faststart OUT arranges"
    if "more than 3000 mel input features" in str(error):
        return "; for a longer recording, call the pipeline with return_timestamps=True"
    if "Transformers does not recognize this architecture" in str(error):
        return "; pin a later transformers in the requirements"
    if "node array from the pickle has an incompatible dtype" in str(error):
        return "; another version of scikit-learn wrote this, so pin that one, or name its image in compatibleWith"
    if re.search(r"(-[\da-f]{8}\b|\blib(torch|c10|cu|nv|nccl))\S*: cannot open shared object file", str(error)):
        return "; this library comes with a wheel or a GPU, so pin versions of the packages that belong together"
    if "cannot open shared object file" in str(error):
        return "; add the system package that has this library to the runtime's aptPackages"
    if re.search(r"Failed to find C compiler|No working C\+\+ compiler", str(error)):
        return "; torch.compile needs build-essential and python3-dev in the runtime's aptPackages"
    if re.search("bytearray indices must be|'bytearray' object has no attribute '(get|items|keys)'", str(error)):
        return "; a TorchServe handler that expects parsed JSON needs TS_DECODE_INPUT_REQUEST=true"
    return hint_for(error)
