"""Unpacks the kit, runs each step, and prints the report."""

from __future__ import annotations

import importlib.util
import platform
import sys
import tarfile
import tempfile
import textwrap
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from selftest.bench import Bench

#: How many lines of the server's log a failed step prints, which is enough for a traceback.
LOG_LINES = 25


def main() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("This self-test runs on Linux on x86-64, as SageMaker's GPU instances do.")
    missing = [name for name in ("torch", "numpy") if not importlib.util.find_spec(name)]
    if missing:
        sys.exit(f"{sys.executable} lacks {' and '.join(missing)}; run this with a Python that has torch and NumPy.")

    # These modules import torch, so they must come after the check that it is installed.
    from selftest import devices, frameworks, memory
    from selftest.bench import Bench

    steps: dict[str, Callable[[Bench], str]] = {
        "nvidia-smi": devices.listing,
        "TorchScript": frameworks.torchscript,
        "toolkit script": frameworks.toolkit_script,
        "DLPack": frameworks.dlpack,
        "placement": devices.placement,
        "cost of a context": memory.context_cost,
        "memory on unload": memory.unload,
        "out of memory": memory.out_of_memory,
        "device-side assert": devices.device_side_assert,
        "ONNX": frameworks.onnx,
        "TensorFlow": frameworks.tensorflow,
        "DALI": frameworks.dali,
        "TensorRT": frameworks.tensorrt,
    }
    with tempfile.TemporaryDirectory(prefix="smserve-gpu-kit-") as folder:
        unpack(Path(folder))
        bench = Bench(Path(folder))
        print("smserve GPU self-test", *bench.describe(), "", sep="\n", flush=True)
        outcomes = Counter(perform(name, step, bench) for name, step in steps.items())
    where = "on the GPU" if bench.gpus else "on the CPU, which proves nothing about a GPU"
    print(f"\n{outcomes['pass']} passed, {outcomes['FAIL']} failed and {outcomes['skip']} skipped, {where}")
    sys.exit(1 if outcomes["FAIL"] else 0)


def unpack(folder: Path) -> None:
    with zipfile.ZipFile(Path(__file__).parents[1]) as kit:
        kit.extractall(folder)
    with tarfile.open(folder / "programs.tar.xz") as programs:
        # The kit's own files are trusted, and newer Python versions warn unless a filter is set.
        programs.extraction_filter = lambda member, _path: member
        programs.extractall(folder)


def perform(name: str, step: Callable[[Bench], str], bench: Bench) -> str:
    """Runs one step and prints its result. Each has its own server, so that one failure cannot cause the next."""
    from selftest.bench import Skipped

    started, log = time.monotonic(), ""
    try:
        outcome, detail = "pass", step(bench)
    except Skipped as reason:
        outcome, detail = "skip", str(reason)
    except Exception as error:
        outcome, detail = "FAIL", f"{type(error).__name__}: {error}"
        log = "\n".join(bench.log()[-LOG_LINES:])
    finally:
        bench.stop()
    print(f"{outcome}  {name:<18} {time.monotonic() - started:4.0f} s  {detail}", flush=True)
    if log:
        print(textwrap.indent(log, "        | "), flush=True)
    return outcome
