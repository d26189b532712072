"""Says why TensorRT refused a plan. It imports nothing of TensorRT's."""

from __future__ import annotations

from typing import Sequence

_MAGIC = b"ftrt"
_OLD_MAGIC = b"ptrt"
#: NVIDIA does not document this place, so it only ever explains a failure, and never causes one.
_VERSION = slice(24, 28)


def explain_refusal(plan: bytes, installed: str, messages: Sequence[str]) -> str:
    said = f" TensorRT said: {' '.join(messages)}" if messages else ""
    if plan.startswith(_OLD_MAGIC):
        return f"the plan was built with TensorRT 8.5 or earlier, and this is {installed}; build it again.{said}"
    if not plan.startswith(_MAGIC):
        return f"the file is not a TensorRT plan; write it with trtexec --saveEngine.{said}"
    built = ".".join(map(str, plan[_VERSION]))
    if installed.split(".")[:4] == built.split("."):
        return f"TensorRT {installed} cannot load the plan; build it on the kind of GPU that will run it.{said}"
    return (
        f"the plan was built with TensorRT {built}, and this is {installed}. A plan loads only on the version that "
        f"built it: build it again, or set frameworkVersions: {{ tensorrt: '{built}' }}.{said}"
    )
