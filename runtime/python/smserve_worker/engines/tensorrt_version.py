"""Reads a plan's header, to explain why TensorRT rejected it. This module does not import TensorRT."""

from __future__ import annotations

from typing import Sequence

_MAGIC = b"ftrt"
_OLD_MAGIC = b"ptrt"
_VERSION = slice(24, 28)


def without_prefix(file: bytes) -> bytes:
    """Strips the metadata that Ultralytics puts before a plan, which is JSON with a length prefix."""
    start = 4 + int.from_bytes(file[:4], "little")
    return file[start:] if file[4:5] == b"{" and file.startswith((_MAGIC, _OLD_MAGIC), start) else file


def explain_refusal(plan: bytes, installed: str, messages: Sequence[str]) -> str:
    said = f" TensorRT said: {' '.join(messages)}" if messages else ""
    if plan.startswith(_OLD_MAGIC):
        return f"the plan was built with TensorRT 8.5 or earlier, and this is {installed}; build it again.{said}"
    if not plan.startswith(_MAGIC):
        return f"the file is not a TensorRT plan; write it with trtexec --saveEngine.{said}"
    built = ".".join(map(str, plan[_VERSION]))
    # A package's version may lack the fourth number.
    if installed.split(".")[:3] == built.split(".")[:3]:
        return f"TensorRT {installed} cannot load the plan; build it on the kind of GPU that will run it.{said}"
    return (
        f"the plan was built with TensorRT {built}, and this is {installed}. A plan loads only on the version that "
        f"built it: build it again, or set frameworkVersions: {{ tensorrt: '{built}' }}.{said}"
    )
